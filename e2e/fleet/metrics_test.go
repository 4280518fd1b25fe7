package fleet

import (
	"maps"
	"slices"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// figure sums a metric's series whose labels end with those given.
func (f *fleet) figure(metric *telemetry.Metric, last ...string) (sum float64) {
	f.t.Helper()
	figures, err := f.Metrics(f.ctx, service.Process)
	f.check(err)
	for series := range figures.All() {
		if series.Metric == metric && slices.Equal(series.Labels[len(series.Labels)-len(last):], last) {
			sum += series.Value()
		}
	}
	return sum
}

func (f *fleet) awaitSteps(demand float64, open map[string]float64) {
	f.t.Helper()
	rig.Eventually(f.t, "the gauges of steps", func() bool {
		found := map[string]float64{}
		for _, state := range telemetry.OpenSteps.Last {
			if count := f.figure(telemetry.OpenSteps, state); count != 0 {
				found[state] = count
			}
		}
		return maps.Equal(found, open) && f.figure(telemetry.Demand) == demand
	})
}

func TestDemandFollowsPausingAndCancellingWithNoWorker(t *testing.T) {
	t.Parallel()
	f := start(t, options{slots: -1})
	id := f.submitBatch(threeSteps, 40, 5)
	f.awaitSteps(5, map[string]float64{telemetry.StepQueued: 5})
	if pending := f.figure(telemetry.BatchTickets, "test", "pending"); pending != 40 {
		t.Errorf("%v tickets are pending, want 40", pending)
	}
	f.check(f.dispatcher.Interrupt(f.ctx))
	f.awaitSteps(0, map[string]float64{telemetry.StepPaused: 5})
	f.check(f.ResumeBatch(f.ctx, service.Process, id, protocol.ResumeRequest{}))
	f.awaitSteps(5, map[string]float64{telemetry.StepQueued: 5})
	f.check(f.CancelBatch(f.ctx, service.Process, id))
	f.awaitSteps(0, nil)
	rig.Eventually(t, "the runs to count as cancelled", func() bool { return f.figure(telemetry.Runs, "cancelled") == 40 })
}

func TestDemandLeavesOutThrottledSteps(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: answering(modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Minute})})
	f.submitBatch(threeSteps, 6, 6)
	f.awaitSteps(0, map[string]float64{telemetry.StepThrottled: 6})
	if waits := f.figure(telemetry.ThrottleWaits); waits < 6 {
		t.Errorf("%v waits were counted, want 6 or more", waits)
	}
}
