package dispatcher_test

import (
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func decide(f *fleettest.Fleet, id string, decision protocol.Decision) {
	f.T.Helper()
	_, err := f.Decide(f.Ctx, service.Process, id, decision)
	f.Check(err)
}

func openQuestions(f *fleettest.Fleet) []protocol.Approval {
	f.T.Helper()
	open, err := f.Approvals(f.Ctx, service.Process, protocol.Page{Limit: 100})
	f.Check(err)
	return open
}

// askingBatch returns a batch with a concurrency limit of 2, whose tickets all wait for approval.
func askingBatch(f *fleettest.Fleet, size int) string {
	f.T.Helper()
	f.StartWorker(16, provider.New(modeltest.Getenv))
	id := f.StartBatch(`steps: [{name: a, agent: first, approval: required}]`, size, 2)
	awaitOnlyQuestions(f, id, protocol.Counts{Total: size, Pending: size})
	return id
}

func awaitOnlyQuestions(f *fleettest.Fleet, id string, counts protocol.Counts) {
	f.T.Helper()
	batch := f.AwaitBatch(id, counts)
	if batch.Status != protocol.Paused || batch.Pause.Cause != protocol.PauseApproval || batch.AwaitingApproval != counts.Pending ||
		len(openQuestions(f)) != counts.Pending {
		f.T.Fatalf("want only %d questions left: %+v", counts.Pending, batch)
	}
}

func TestTicketsThatAwaitApprovalFreeTheirSlotsAndAreAdmittedAgain(t *testing.T) {
	t.Parallel()
	const size = 9
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Holding("first", held)})
	id := askingBatch(f, size)
	decide(f, protocol.TicketRunID(id, 1), protocol.Decision{By: "lead-1", Reason: "not today"})
	awaitOnlyQuestions(f, id, protocol.Counts{Total: size, Failed: 1, Pending: size - 1})
	f.Check(f.CancelRun(f.Ctx, service.Process, protocol.TicketRunID(id, 2)))
	awaitOnlyQuestions(f, id, protocol.Counts{Total: size, Failed: 1, Cancelled: 1, Pending: size - 2})

	for _, question := range openQuestions(f) {
		decide(f, question.Run, protocol.Decision{Approved: true, By: "lead-1"})
	}
	f.AwaitInFlight(2)
	if batch := f.BatchView(id); batch.Status != protocol.Running || batch.InFlight != 2 || batch.AwaitingApproval != 0 {
		t.Errorf("once approved, the batch is %+v", batch)
	}
	open()
	f.AwaitBatch(id, protocol.Counts{Total: size, Failed: 1, Cancelled: 1, Completed: size - 2})
	if peak := f.Provider.Peak(); peak != 2 {
		t.Errorf("%d tickets ran at once under a concurrency limit of 2", peak)
	}
}

func TestCancellingABatchWithdrawsItsQuestions(t *testing.T) {
	t.Parallel()
	const size = 5
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := askingBatch(f, size)
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	rig.Eventually(t, "the questions to be withdrawn", func() bool { return len(openQuestions(f)) == 0 })
	f.AwaitBatch(id, protocol.Counts{Total: size, Cancelled: size})
	_, err := f.RetryBatch(f.Ctx, service.Process, id, protocol.RetryRequest{})
	f.Check(err)
	awaitOnlyQuestions(f, id, protocol.Counts{Total: size, Pending: size})
}
