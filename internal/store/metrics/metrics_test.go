package metrics_test

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// total sums a metric's series whose labels end with those given.
func total(f *fleettest.Fleet, metric *telemetry.Metric, last ...string) (sum float64) {
	f.T.Helper()
	scrape, err := f.Metrics(f.Ctx, service.Process)
	f.Check(err)
	for series := range scrape.All() {
		if series.Metric == metric && slices.Equal(series.Labels[len(series.Labels)-len(last):], last) {
			sum += series.Value()
		}
	}
	return sum
}

func awaitSteps(f *fleettest.Fleet, demand float64, open map[string]float64) {
	f.T.Helper()
	rig.Eventually(f.T, "the gauges of steps", func() bool {
		found := map[string]float64{}
		for _, state := range telemetry.OpenSteps.Last {
			if count := total(f, telemetry.OpenSteps, state); count != 0 {
				found[state] = count
			}
		}
		return maps.Equal(found, open) && total(f, telemetry.Demand) == demand
	})
}

func TestDemandFollowsPausingAndCancellingWithNoWorker(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := f.StartBatch(fleettest.ThreeSteps, 40, 5)
	awaitSteps(f, 5, map[string]float64{telemetry.StepQueued: 5})
	if pending := total(f, telemetry.BatchTickets, "test", "pending"); pending != 40 {
		t.Errorf("%v tickets are pending, want 40", pending)
	}
	f.Check(f.Dispatcher.Interrupt(f.Ctx))
	awaitSteps(f, 0, map[string]float64{telemetry.StepPaused: 5})
	f.Check(f.ResumeBatch(f.Ctx, service.Process, id, protocol.ResumeRequest{}))
	awaitSteps(f, 5, map[string]float64{telemetry.StepQueued: 5})
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	awaitSteps(f, 0, nil)
	rig.Eventually(t, "the runs to count as cancelled", func() bool { return total(f, telemetry.Runs, "cancelled") == 40 })
}

func TestDemandLeavesOutThrottledSteps(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Minute})})
	f.StartBatch(fleettest.ThreeSteps, 6, 6)
	awaitSteps(f, 0, map[string]float64{telemetry.StepThrottled: 6})
	if waits := total(f, telemetry.ThrottleWaits); waits < 6 {
		t.Errorf("%v waits were counted, want 6 or more", waits)
	}
}

func TestAScrapeShowsABatchsSpendAndCountsEachCallOnce(t *testing.T) {
	t.Parallel()
	options := fleettest.Answering(modeltest.Answer{Usage: protocol.Usage{Output: 1000}})
	options.Price = protocol.Rates{Output: 250 * protocol.Dollar}
	f := fleettest.Start(t, fleettest.Options{Provider: options})
	f.Write("pipelines/test.yaml", fleettest.OneStep)
	request := fleettest.BatchRequest(4)
	request.MaxCost = new(protocol.Dollar * 5 / 8)
	batch, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(5))
	f.Check(err)
	f.AwaitBatch(batch.ID, protocol.Counts{Total: 5, Completed: 2, Pending: 3})
	for _, series := range []struct {
		metric *telemetry.Metric
		labels []string
		want   float64
	}{
		{telemetry.Calls, []string{telemetry.CallAnswered}, 2},
		{telemetry.Batches, []string{"test", "paused"}, 1},
		{telemetry.PausedWork, []string{string(protocol.PauseCap)}, 1},
		{telemetry.BatchTickets, []string{"test", "completed"}, 2},
		{telemetry.BatchSpent, []string{"test"}, 0.5},
		{telemetry.BatchHeadroom, []string{"test"}, 0.125},
		{telemetry.CapUsed, nil, 0.8},
	} {
		if got := total(f, series.metric, series.labels...); math.Abs(got-series.want) > 1e-6 {
			t.Errorf("%s%v is %v, want %v", series.metric.Name, series.labels, got, series.want)
		}
	}
}
