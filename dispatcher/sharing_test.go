package dispatcher_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestTheConcurrencyLimitBoundsWhatRunsAndWhatIsQueued(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("first", held)})
	id := f.StartBatch(fleettest.OneStep, 20, 5)
	f.AwaitInFlight(5)
	if jobs, err := f.Store.Jobs(f.Ctx); len(jobs) != 5 || err != nil {
		t.Errorf("%d jobs exist, want 5: %v", len(jobs), err)
	}
	open()
	f.AwaitBatch(id, protocol.Counts{Total: 20, Completed: 20})
	if peak, calls := f.Provider.Peak(), len(f.Provider.Requests()); peak != 5 || calls != 20 {
		t.Errorf("%d calls, %d at once; want 20 and 5", calls, peak)
	}
}

func TestASingleRunTakesTheNextFreeSlot(t *testing.T) {
	t.Parallel()
	answers := make(chan struct{})
	t.Cleanup(func() { close(answers) })
	f := fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(modeltest.Answer{Hold: answers})})
	drain := f.StartWorker(2, provider.New(modeltest.Getenv))
	batch := f.StartBatch(fleettest.OneStep, 200, 100)
	f.AwaitInFlight(2)
	id := f.Submit(`steps: [{name: a, agent: second}]`, "urgent")
	answers <- struct{}{}
	rig.Eventually(t, "the next call", func() bool { return len(f.Provider.Requests()) == 3 })
	if got := f.Callers(); got[2] != "second" {
		t.Errorf("the freed slot went to the batch, not to run %s: %v", id, got)
	}
	drain(func() {
		f.Check(f.CancelBatch(f.Ctx, service.Process, batch))
		f.Check(f.CancelRun(f.Ctx, service.Process, id))
	})
}

func TestBatchesShareAWorkerEqually(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	large := f.StartBatch(fleettest.OneStep, 200, 4)
	small := f.StartBatch(strings.Replace(fleettest.OneStep, "first", "second", 1), 20, 4)
	f.StartWorker(1, provider.New(modeltest.Getenv))
	f.AwaitBatch(small, protocol.Counts{Total: 20, Completed: 20})
	f.Check(f.CancelBatch(f.Ctx, service.Process, large))
	callers := f.Callers()
	slices.Reverse(callers)
	if needed := len(callers) - slices.Index(callers, "second"); needed > 80 {
		t.Errorf("a batch of 20 behind one of 200 ended with call %d, where equal shares would take 40", needed)
	}
}

func TestWorkThatWaitsSaysWhy(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Hour})})
	id := f.StartBatch(fleettest.OneStep, 2, 2)
	rig.Eventually(t, "the batch to name its wait", func() bool {
		return strings.HasPrefix(f.BatchView(id).Waiting, "the rate limit of mock/test-model, until ")
	})
}

func TestHoldsGrowForAProviderThatBillsAboveThem(t *testing.T) {
	t.Parallel()
	// Each call costs a little over two cents, about four times its hold.
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Usage: protocol.Usage{Input: 20_000}})})
	f.Write("pipelines/test.yaml", fleettest.OneStep)
	request := fleettest.BatchRequest(1)
	request.MaxCost = new(protocol.Dollar / 20)
	batch, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(5))
	f.Check(err)
	f.AwaitBatch(batch.ID, protocol.Counts{Total: 5, Completed: 2, Pending: 3})
	if bill := f.Provider.Bill(); bill > *request.MaxCost {
		t.Errorf("the bill is %s", bill)
	}
}
