package agent_test

import (
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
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
func awaitQuestion(b *fleettest.Bench, id string) protocol.Approval {
	b.T.Helper()
	run := b.AwaitRun(id, protocol.Paused)
	if run.Pause == nil || run.Pause.Cause != protocol.PauseApproval || len(run.Approvals) != 1 {
		b.T.Fatalf("want one open question: %+v", run)
	}
	return run.Approvals[0]
}

func decide(b *fleettest.Bench, id string, decision protocol.Decision) {
	b.T.Helper()
	_, err := b.Decide(b.Ctx, service.Process, id, decision)
	b.Check(err)
}

func openQuestions(b *fleettest.Bench) []protocol.Approval {
	b.T.Helper()
	open, err := b.Approvals(b.Ctx, service.Process, protocol.Page{Limit: 100})
	b.Check(err)
	return open
}

func TestEachCallOfAGuardedToolIsApprovedOrRejected(t *testing.T) {
	t.Parallel()
	deploy := modeltest.Call("deploy", `{"to":"prod"}`)
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindAnthropic, deploy, deploy, fleettest.LastWord)), "")
	b.StartWorker(1, provider.New(modeltest.Getenv))
	id := b.Submit(fleettest.ActorStep, "input")
	first := awaitQuestion(b, id)
	b.Expect("the question", first.Step+" "+first.Tool+" "+string(first.Arguments), `a deploy {"to":"prod"}`)
	// The only slot is free meanwhile.
	b.AwaitRun(b.Submit(`steps: [{name: a, tool: look}]`, "input"), protocol.Completed)

	decide(b, id, approve)
	second := awaitQuestion(b, id)
	if _, err := b.Decide(b.Ctx, service.Process, id, protocol.Decision{Approval: first.ID, Approved: true}); second.ID == first.ID || !protocol.IsRefusal(err, protocol.Conflict) {
		t.Errorf("the first answer was taken for the second question: %v", err)
	}
	decide(b, id, reject)
	b.ExpectPaid(b.AwaitRun(id, protocol.Completed), 3)
	expectUses(b, id, "look deploy", "deploy:succeeded deploy:refused")
	b.ExpectResults("deploy#2", "!lead-1 rejected it: not today")
}

func TestARejectedStepFailsAndARetryAsksAgain(t *testing.T) {
	t.Parallel()
	for step, ran := range map[string]string{"agent: actor, approval: required": "look", "tool: post, approval: required": "post", "tool: deploy": "deploy"} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindCompatible, modeltest.Call("look", "{}"), fleettest.LastWord)), "")
			b.StartToolWorker()
			id := b.Submit("steps: [{name: a, retry: {max: 2}, "+step+"}]", "input")
			awaitQuestion(b, id)
			decide(b, id, reject)
			if run := b.AwaitRun(id, protocol.Failed); !strings.Contains(run.Error, "rejected it: not today") || run.Steps[0].Attempts != 1 {
				t.Errorf("ended as %+v", run)
			}
			b.Check(b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{}))
			awaitQuestion(b, id)
			b.ExpectPaid(b.RunView(id), 0)
			b.Expect("before the approval", b.ToolsRun(), "")
			decide(b, id, approve)
			b.AwaitRun(id, protocol.Completed)
			b.Expect("after it", b.ToolsRun(), ran)
		})
	}
}

func TestAToolPipelineWaitsForApprovalHalfway(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.StartToolWorker()
	id := b.Submit(`steps: [{name: a, tool: release}]`, "input")
	b.Expect("the question", awaitQuestion(b, id).Tool, "deploy")
	decide(b, id, approve)
	b.Expect("the output", b.AwaitRun(id, protocol.Completed).Output, "post#1 deploy#2")
	expectUses(b, id, "post deploy", "post:succeeded deploy:succeeded release:succeeded")
}

func TestAGroupsMembersAreAnsweredOneByOne(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.StartToolWorker()
	id := b.Submit(`steps: [{name: all, parallel: [{name: a, tool: deploy}, {name: b, tool: post, approval: required}, {name: c, tool: look}]}]`, "input")
	open := b.AwaitRun(id, protocol.Paused).Approvals
	if len(open) != 2 || b.ToolsRun() != "look" {
		t.Fatalf("after %q the questions are %+v", b.ToolsRun(), open)
	}
	decide(b, id, protocol.Decision{Approval: open[1].ID, Approved: true})
	b.Expect("the question left", awaitQuestion(b, id).ID, open[0].ID)
	decide(b, id, approve)
	b.AwaitRun(id, protocol.Completed)
	b.Expect("the tools that ran", b.ToolsRun(), "look post deploy")
}

func TestCancellingWithdrawsAQuestion(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindOpenAI, modeltest.Call("deploy", "{}"), fleettest.LastWord)), "")
	b.StartToolWorker()
	id := b.Submit(fleettest.ActorStep, "input")
	awaitQuestion(b, id)
	b.Check(b.CancelRun(b.Ctx, service.Process, id))
	run := b.AwaitRun(id, protocol.Cancelled)
	if _, err := b.Decide(b.Ctx, service.Process, id, approve); !protocol.IsRefusal(err, protocol.Conflict) || len(run.Approvals)+len(openQuestions(b)) > 0 {
		t.Errorf("approving gave %v, with %+v still open", err, openQuestions(b))
	}
	b.Check(b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{}))
	awaitQuestion(b, id)
	decide(b, id, approve)
	b.ExpectPaid(b.AwaitRun(id, protocol.Completed), 2)
	expectUses(b, id, "deploy", "deploy:succeeded")
}
