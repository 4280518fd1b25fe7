package sim

import (
	"context"
	"math"

	"agentfleet/internal/store/metrics"

	"agentfleet/internal/store"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// auditFigures holds the metrics to the ledger and the runs, whatever was lost, repeated or killed on the way.
func (w *world) auditFigures(ctx context.Context, calls []protocol.Call) error {
	records, err := store.Open(ctx, w.engine)
	if err != nil {
		return err
	}
	scrape, err := metrics.Read(ctx, records)
	if err != nil {
		return err
	}
	sums := map[*telemetry.Metric]float64{}
	for series := range scrape.All() {
		sums[series.Metric] += series.Value()
	}
	var spend protocol.Spend
	for _, call := range calls {
		spend.Add(protocol.Spend{Calls: 1, Usage: call.Usage, Cost: call.Cost})
	}
	agree := func(name string, counted float64, want int64) {
		if int64(math.Round(counted)) != want {
			w.fail(ledgerAgrees, "the metrics count %v %s, and the store has %d", counted, name, want)
		}
	}
	agree("calls", sums[telemetry.Calls], spend.Calls)
	agree("tokens", sums[telemetry.Tokens], spend.Total())
	agree("billionths of a dollar", sums[telemetry.Cost]*float64(protocol.Dollar), int64(spend.Cost))
	agree("ended runs", sums[telemetry.Runs]-sums[telemetry.RunsReopened], int64(len(w.results)))
	return nil
}
