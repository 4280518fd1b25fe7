package service_test

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestCancellingARunDropsItsCallAndARetryKeepsWhatWasPaidFor(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("second", held)})
	id := f.Submit(fleettest.ThreeSteps, "input")
	rig.Eventually(t, "the second call", func() bool { return len(f.Provider.Requests()) == 2 })
	f.Check(f.CancelRun(f.Ctx, service.Process, id))
	f.AwaitInFlight(0)
	if run := f.AwaitRun(id, protocol.Cancelled); run.EstimatedCost == 0 || run.Cost < f.Provider.Bill() {
		t.Errorf("the dropped call must be charged: %+v against a bill of %s", run.Summary, f.Provider.Bill())
	}
	if err := f.ResumeRun(f.Ctx, service.Process, id, protocol.ResumeRequest{}); !protocol.IsRefusal(err, protocol.Conflict) || !strings.Contains(err.Error(), "run retry") {
		t.Errorf("resuming a cancelled run: %v", err)
	}

	open()
	f.Check(f.RetryRun(f.Ctx, service.Process, id, protocol.RetryRequest{}))
	f.AwaitRun(id, protocol.Completed)
	f.Check(f.RetryRun(f.Ctx, service.Process, id, protocol.RetryRequest{From: "c"}))
	f.AwaitRun(id, protocol.Completed)
	if got, want := f.Callers(), []string{"first", "second", "second", "third", "third"}; !slices.Equal(got, want) {
		t.Errorf("calls went to %v, want %v", got, want)
	}
}

func TestCancellingABatchReachesEveryTicket(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("first", held)})
	const size = 300
	id := f.StartBatch(fleettest.OneStep, size, 4)
	f.AwaitInFlight(4)
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	f.AwaitInFlight(0)
	if batch := f.AwaitBatch(id, protocol.Counts{Total: size, Cancelled: size}); batch.Status != protocol.Cancelled {
		t.Errorf("the batch is %s", batch.Status)
	}

	open()
	if _, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{Keys: []string{"AB-299", "XY-1"}}); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Errorf("retrying an unknown key: %v", err)
	}
	count, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{Keys: []string{"ab-299"}})
	f.Check(err)
	f.AwaitBatch(id, protocol.Counts{Total: size, Completed: 1, Cancelled: size - 1})
	if calls := len(f.Provider.Requests()); count != 1 || calls != 5 {
		t.Errorf("retrying one ticket reopened %d and brought the calls to %d, want 1 and 5", count, calls)
	}
	_, err = f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{})
	f.Check(err)
	f.AwaitBatch(id, protocol.Counts{Total: size, Completed: size})
}

func TestATicketCancelledOnPurposeIsNotRetriedWithTheFailures(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Holding("first", held)})
	id := f.StartBatch(fleettest.OneStep, 4, 1)
	f.AwaitInFlight(1)
	f.Check(f.CancelRun(f.Ctx, service.Process, protocol.TicketRunID(id, 3)))
	f.Check(f.CancelRun(f.Ctx, service.Process, protocol.TicketRunID(id, 1)))
	open()
	f.AwaitBatch(id, protocol.Counts{Total: 4, Completed: 2, Cancelled: 2})
	if count, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{}); count != 0 || err != nil {
		t.Errorf("retried %d, %v", count, err)
	}
}

func TestResumingRefusesACapBelowWhatIsSpent(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{}, modeltest.Answer{Fault: modeltest.BadKey}, modeltest.Answer{})})
	id := f.Submit(fleettest.ThreeSteps, "input")
	run := f.AwaitRun(id, protocol.Paused)
	if statuses := []protocol.Status{run.Steps[0].Status, run.Steps[1].Status, run.Steps[2].Status}; !slices.Equal(statuses,
		[]protocol.Status{protocol.Completed, protocol.Paused, protocol.Pending}) {
		t.Errorf("the steps are %v", statuses)
	}
	if err := f.ResumeRun(f.Ctx, service.Process, id, protocol.ResumeRequest{MaxCost: new(run.Cost - 1)}); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Errorf("resuming below the spend: %v", err)
	}
	f.Check(f.ResumeRun(f.Ctx, service.Process, id, protocol.ResumeRequest{}))
	if run := f.AwaitRun(id, protocol.Completed); run.Steps[1].Attempts != 1 || run.Pause != nil {
		t.Errorf("a pause must use no attempt and leave no trace: %+v", run)
	}
}
