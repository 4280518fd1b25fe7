package fleet

import (
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestTheWindowBoundsWhatRunsAndWhatIsQueued(t *testing.T) {
	t.Parallel()
	held, open := gate(t)
	f := start(t, options{provider: holding("first", held)})
	id := f.submitBatch(oneStep, 60, 5)
	f.awaitInFlight(5)
	if jobs, err := f.store.Jobs(f.ctx); len(jobs) != 5 || err != nil {
		t.Errorf("%d jobs exist, want 5: %v", len(jobs), err)
	}
	open()
	f.awaitBatch(id, protocol.Counts{Total: 60, Completed: 60})
	if peak, calls := f.provider.Peak(), len(f.provider.Requests()); peak != 5 || calls != 60 {
		t.Errorf("%d calls, %d at once; want 60 and 5", calls, peak)
	}
}

func TestASingleRunTakesTheNextFreeSlot(t *testing.T) {
	t.Parallel()
	turns := make(chan struct{})
	t.Cleanup(func() { close(turns) })
	f := start(t, options{slots: -1, provider: answering(modeltest.Answer{Hold: turns})})
	drain := f.startWorker(2, provider.New(modeltest.Getenv))
	batch := f.submitBatch(oneStep, 2000, 100)
	f.awaitInFlight(2)
	id := f.submit(`steps: [{name: a, agent: second}]`, "urgent")
	turns <- struct{}{}
	rig.Eventually(t, "the next call", func() bool { return len(f.provider.Requests()) == 3 })
	if got := f.callers(); got[2] != "second" {
		t.Errorf("the freed slot went to the batch, not to run %s: %v", id, got)
	}
	drain(func() {
		f.check(f.CancelBatch(f.ctx, service.Process, batch))
		f.check(f.CancelRun(f.ctx, service.Process, id))
	})
}

func TestBatchesTakeTurns(t *testing.T) {
	t.Parallel()
	f := start(t, options{slots: -1})
	large := f.submitBatch(oneStep, 1000, 4)
	small := f.submitBatch(strings.Replace(oneStep, "first", "second", 1), 20, 4)
	f.startWorker(1, provider.New(modeltest.Getenv))
	f.awaitBatch(small, protocol.Counts{Total: 20, Completed: 20})
	f.check(f.CancelBatch(f.ctx, service.Process, large))
	callers := f.callers()
	slices.Reverse(callers)
	if needed := len(callers) - slices.Index(callers, "second"); needed > 80 {
		t.Errorf("a batch of 20 behind one of 1,000 ended with call %d, where equal shares would take 40", needed)
	}
}

func TestWorkThatStandsStillSaysWhy(t *testing.T) {
	t.Parallel()
	f := start(t, options{provider: answering(modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Hour})})
	id := f.submitBatch(oneStep, 2, 2)
	rig.Eventually(t, "the batch to name its wait", func() bool {
		return strings.HasPrefix(f.batch(id).Waiting, "the rate limit of mock/test-model, until ")
	})
}

func TestHoldsGrowForAProviderThatBillsAboveThem(t *testing.T) {
	t.Parallel()
	// Each call costs a little over two cents, about four times its hold.
	f := start(t, options{provider: answering(modeltest.Answer{Usage: protocol.Usage{Input: 20_000}})})
	f.write("pipelines/test.yaml", oneStep)
	request := batchRequest(1)
	request.MaxCost = new(protocol.Dollar / 20)
	batch, err := f.SubmitBatch(f.ctx, service.Process, request, tickets(5))
	f.check(err)
	f.awaitBatch(batch.ID, protocol.Counts{Total: 5, Completed: 2, Pending: 3})
	if bill := f.provider.Bill(); bill > *request.MaxCost {
		t.Errorf("the bill is %s", bill)
	}
}
