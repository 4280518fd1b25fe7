package fleet

import (
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

var (
	approve = protocol.Decision{Approved: true, By: "lead-1"}
	reject  = protocol.Decision{By: "lead-1", Reason: "not today"}
)

// awaitQuestion returns the one question for which a run has paused.
func (b *bench) awaitQuestion(id string) protocol.Approval {
	b.t.Helper()
	run := b.awaitRun(id, protocol.Paused)
	if run.Pause == nil || run.Pause.Cause != protocol.PauseApproval || len(run.Approvals) != 1 {
		b.t.Fatalf("want one open question: %+v", run)
	}
	return run.Approvals[0]
}

func (b *bench) decide(id string, decision protocol.Decision) {
	b.t.Helper()
	_, err := b.Decide(b.ctx, service.Process, id, decision)
	b.check(err)
}

func (b *bench) openQuestions() []protocol.Approval {
	b.t.Helper()
	open, err := b.Approvals(b.ctx, service.Process, protocol.Page{Limit: 100})
	b.check(err)
	return open
}

func TestEachCallOfAGuardedToolIsApprovedOrRejected(t *testing.T) {
	t.Parallel()
	deploy := modeltest.Call("deploy", `{"to":"prod"}`)
	b := newBench(start(t, scripted(protocol.KindAnthropic, deploy, deploy, lastWord)), "")
	b.startWorker(1, provider.New(modeltest.Getenv))
	id := b.submit(actorStep, "input")
	first := b.awaitQuestion(id)
	b.expect("the question", first.Step+" "+first.Tool+" "+string(first.Arguments), `a deploy {"to":"prod"}`)
	// The only slot is free meanwhile.
	b.awaitRun(b.submit(`steps: [{name: a, tool: look}]`, "input"), protocol.Completed)

	b.decide(id, approve)
	second := b.awaitQuestion(id)
	if _, err := b.Decide(b.ctx, service.Process, id, protocol.Decision{Approval: first.ID, Approved: true}); second.ID == first.ID || !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("the first answer was taken for the second question: %v", err)
	}
	b.decide(id, reject)
	b.expectPaid(b.awaitRun(id, protocol.Completed), 3)
	b.expectUses(id, "look deploy", "deploy:succeeded deploy:refused")
	b.expectResults("deploy#2", "!lead-1 rejected it: not today")
}

func TestARejectedStepFailsAndARetryAsksAgain(t *testing.T) {
	t.Parallel()
	for step, ran := range map[string]string{"agent: actor, approval: required": "look", "tool: post, approval: required": "post", "tool: deploy": "deploy"} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, scripted(protocol.KindCompatible, modeltest.Call("look", "{}"), lastWord)), "")
			b.work()
			id := b.submit("steps: [{name: a, retry: {max: 2}, "+step+"}]", "input")
			b.awaitQuestion(id)
			b.decide(id, reject)
			if run := b.awaitRun(id, protocol.Failed); !strings.Contains(run.Error, "rejected it: not today") || run.Steps[0].Attempts != 1 {
				t.Errorf("ended as %+v", run)
			}
			b.check(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{}))
			b.awaitQuestion(id)
			b.expectPaid(b.run(id), 0)
			b.expect("before the approval", b.runs(), "")
			b.decide(id, approve)
			b.awaitRun(id, protocol.Completed)
			b.expect("after it", b.runs(), ran)
		})
	}
}

func TestAToolPipelineWaitsForApprovalHalfway(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	b.work()
	id := b.submit(`steps: [{name: a, tool: release}]`, "input")
	b.expect("the question", b.awaitQuestion(id).Tool, "deploy")
	b.decide(id, approve)
	b.expect("the output", b.awaitRun(id, protocol.Completed).Output, "post#1 deploy#2")
	b.expectUses(id, "post deploy", "post:succeeded deploy:succeeded release:succeeded")
}

func TestAGroupsMembersAreAnsweredOneByOne(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	b.work()
	id := b.submit(`steps: [{name: all, parallel: [{name: a, tool: deploy}, {name: b, tool: post, approval: required}, {name: c, tool: look}]}]`, "input")
	open := b.awaitRun(id, protocol.Paused).Approvals
	if len(open) != 2 || b.runs() != "look" {
		t.Fatalf("after %q the questions are %+v", b.runs(), open)
	}
	b.decide(id, protocol.Decision{Approval: open[1].ID, Approved: true})
	b.expect("the question left", b.awaitQuestion(id).ID, open[0].ID)
	b.decide(id, approve)
	b.awaitRun(id, protocol.Completed)
	b.expect("the tools that ran", b.runs(), "look post deploy")
}

func TestCancellingWithdrawsAQuestion(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindOpenAI, modeltest.Call("deploy", "{}"), lastWord)), "")
	b.work()
	id := b.submit(actorStep, "input")
	b.awaitQuestion(id)
	b.check(b.CancelRun(b.ctx, service.Process, id))
	run := b.awaitRun(id, protocol.Cancelled)
	if _, err := b.Decide(b.ctx, service.Process, id, approve); !protocol.IsRefusal(err, protocol.Conflict) || len(run.Approvals)+len(b.openQuestions()) > 0 {
		t.Errorf("approving gave %v, with %+v still open", err, b.openQuestions())
	}
	b.check(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{}))
	b.awaitQuestion(id)
	b.decide(id, approve)
	b.expectPaid(b.awaitRun(id, protocol.Completed), 2)
	b.expectUses(id, "deploy", "deploy:succeeded")
}

// askingBatch returns a batch with a window of 2, all of whose tickets wait for approval.
func (b *bench) askingBatch(size int) string {
	b.t.Helper()
	b.startWorker(16, provider.New(modeltest.Getenv))
	id := b.submitBatch(`steps: [{name: a, agent: first, approval: required}]`, size, 2)
	b.awaitOnlyQuestions(id, protocol.Counts{Total: size, Pending: size})
	return id
}

func (b *bench) awaitOnlyQuestions(id string, counts protocol.Counts) {
	b.t.Helper()
	batch := b.awaitBatch(id, counts)
	if batch.Status != protocol.Paused || batch.Pause.Cause != protocol.PauseApproval || batch.AwaitingApproval != counts.Pending ||
		len(b.openQuestions()) != counts.Pending {
		b.t.Fatalf("want only %d questions left: %+v", counts.Pending, batch)
	}
}

func TestWaitingTicketsGiveUpTheWindowAndApprovedOnesKeepToIt(t *testing.T) {
	t.Parallel()
	const size = 9
	held, open := gate(t)
	b := newBench(start(t, options{slots: -1, provider: holding("first", held)}), "")
	id := b.askingBatch(size)
	b.decide(protocol.TicketRunID(id, 1), reject)
	b.awaitOnlyQuestions(id, protocol.Counts{Total: size, Failed: 1, Pending: size - 1})
	b.check(b.CancelRun(b.ctx, service.Process, protocol.TicketRunID(id, 2)))
	b.awaitOnlyQuestions(id, protocol.Counts{Total: size, Failed: 1, Cancelled: 1, Pending: size - 2})

	for _, question := range b.openQuestions() {
		b.decide(question.Run, approve)
	}
	b.awaitInFlight(2)
	if batch := b.batch(id); batch.Status != protocol.Running || batch.InFlight != 2 || batch.AwaitingApproval != 0 {
		t.Errorf("once approved, the batch is %+v", batch)
	}
	open()
	b.awaitBatch(id, protocol.Counts{Total: size, Failed: 1, Cancelled: 1, Completed: size - 2})
	if peak := b.provider.Peak(); peak != 2 {
		t.Errorf("%d tickets ran at once in a window of 2", peak)
	}
}

func TestCancellingABatchWithdrawsItsQuestions(t *testing.T) {
	t.Parallel()
	const size = 5
	b := newBench(start(t, options{slots: -1}), "")
	id := b.askingBatch(size)
	b.check(b.CancelBatch(b.ctx, service.Process, id))
	rig.Eventually(t, "the questions to be withdrawn", func() bool { return len(b.openQuestions()) == 0 })
	b.awaitBatch(id, protocol.Counts{Total: size, Cancelled: size})
	_, err := b.RetryBatch(b.ctx, service.Process, id, protocol.RetryRequest{})
	b.check(err)
	b.awaitOnlyQuestions(id, protocol.Counts{Total: size, Pending: size})
}
