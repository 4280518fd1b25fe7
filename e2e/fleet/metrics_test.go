package fleet

import (
	"maps"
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

// figure sums a metric's series whose labels end with those given.
func figure(f *fleettest.Fleet, metric *telemetry.Metric, last ...string) (sum float64) {
	f.T.Helper()
	figures, err := f.Metrics(f.Ctx, service.Process)
	f.Check(err)
	for series := range figures.All() {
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
			if count := figure(f, telemetry.OpenSteps, state); count != 0 {
				found[state] = count
			}
		}
		return maps.Equal(found, open) && figure(f, telemetry.Demand) == demand
	})
}

func TestDemandFollowsPausingAndCancellingWithNoWorker(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := f.StartBatch(fleettest.ThreeSteps, 40, 5)
	awaitSteps(f, 5, map[string]float64{telemetry.StepQueued: 5})
	if pending := figure(f, telemetry.BatchTickets, "test", "pending"); pending != 40 {
		t.Errorf("%v tickets are pending, want 40", pending)
	}
	f.Check(f.Dispatcher.Interrupt(f.Ctx))
	awaitSteps(f, 0, map[string]float64{telemetry.StepPaused: 5})
	f.Check(f.ResumeBatch(f.Ctx, service.Process, id, protocol.ResumeRequest{}))
	awaitSteps(f, 5, map[string]float64{telemetry.StepQueued: 5})
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	awaitSteps(f, 0, nil)
	rig.Eventually(t, "the runs to count as cancelled", func() bool { return figure(f, telemetry.Runs, "cancelled") == 40 })
}

func TestDemandLeavesOutThrottledSteps(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Minute})})
	f.StartBatch(fleettest.ThreeSteps, 6, 6)
	awaitSteps(f, 0, map[string]float64{telemetry.StepThrottled: 6})
	if waits := figure(f, telemetry.ThrottleWaits); waits < 6 {
		t.Errorf("%v waits were counted, want 6 or more", waits)
	}
}
