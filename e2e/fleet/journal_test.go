package fleet

import (
	"context"
	"errors"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestAnotherWorkerGoesOnInMidConversation(t *testing.T) {
	t.Parallel()
	for _, kind := range providerKinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, scripted(kind, modeltest.Call("post", "{}"), modeltest.Call("post", `{"n":2}`).And("look", "{}"), lastWord)), "")
			id, takeOver := b.loseWorkerIn("look#3", actorStep)
			takeOver(func() { b.awaitRun(id, protocol.Completed) })
			// The provider has checked every signature, and only the read that was not saved ran again.
			b.expectPaid(b.run(id), 3)
			b.expectUses(id, "post post look look", "post:succeeded post:succeeded look:succeeded")
			b.expectResults("post#1", "post#2", "look#4")
		})
	}
}

func TestAWriteCutOffByALostLeaseIsNotRepeated(t *testing.T) {
	t.Parallel()
	const unknown = "outcome is unknown"
	again := modeltest.Call("post", `{ "b":2, "a":1 }`)
	for name, serverDown := range map[string]bool{"an agent is told": false, "though its tool is out of reach": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, scripted(protocol.KindAnthropic, modeltest.Call("post", `{"a":1,"b":2}`))), "")
			id, takeOver := b.loseWorkerIn("post#1", actorStep)
			if serverDown {
				b.lookupError.Store(new(errors.New("its server is down")))
			}
			b.provider.SetScript(func(request modeltest.Request) modeltest.Answer {
				b.lookupError.Store(nil)
				return modeltest.Turns(again, again, lastWord)(request)
			})
			takeOver(func() { b.awaitRun(id, protocol.Completed) })
			b.expectUses(id, "post", "post:unknown post:unknown")
			b.expectResults("!"+unknown, "!"+unknown)
			b.expectPaid(b.run(id), 3)
		})
	}
	for name, test := range map[string]struct{ lostIn, ran, audit string }{
		"post":  {"post#1", "post", "post:unknown post:unknown"},
		"chain": {"post#2", "look post look", "look:succeeded post:unknown chain:unknown look:succeeded post:unknown chain:unknown"},
	} {
		t.Run("the tool step "+name+" fails, also when a person retries it", func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, options{slots: -1}), "")
			id, takeOver := b.loseWorkerIn(test.lostIn, "steps: [{name: a, tool: "+name+", retry: {max: 2}}]")
			takeOver(func() { b.awaitRun(id, protocol.Failed) })
			b.check(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{}))
			if run := b.awaitRun(id, protocol.Failed); !strings.Contains(run.Error, unknown) || run.Steps[0].Attempts != 2 {
				t.Errorf("ended as %+v", run)
			}
			b.expectUses(id, test.ran, test.audit)
		})
	}
}

func TestAWriteCutOffByCancellingIsNotRepeated(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindOpenAI, modeltest.Call("post", "{}"), lastWord)), "")
	b.during = func(ctx context.Context, _ string) (string, error) {
		<-ctx.Done()
		return "", tool.ErrCutOff
	}
	b.work()
	id := b.submit(actorStep, "input")
	rig.Eventually(t, "the write to start", func() bool { return b.runs() == "post" })
	b.check(b.CancelRun(b.ctx, service.Process, id))
	b.awaitRun(id, protocol.Cancelled)
	b.check(b.RetryRun(b.ctx, service.Process, id, protocol.RetryRequest{}))
	b.expectPaid(b.awaitRun(id, protocol.Completed), 2)
	b.expectUses(id, "post", "post:unknown")
	b.expectResults("!outcome is unknown")
}

func TestALaterAttemptIsToldOfWritesAndGetsTheirResults(t *testing.T) {
	t.Parallel()
	for setting, agent := range map[string]string{
		"retry: {max: 1, backoff_secs: 0.01}":               "actor",
		"on_error: fallback, fallback: {agent: understudy}": "understudy",
	} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			writes := modeltest.Call("post", `{"text":"<a> & b"}`).And("chain", "{}")
			b := newBench(start(t, options{slots: -1, provider: answering(
				writes, modeltest.Answer{Fault: modeltest.BadRequest}, writes.And("post", `{"text":"new"}`), lastWord,
			)}), "")
			b.work()
			run := b.awaitRun(b.submit("steps: [{name: a, agent: actor, "+setting+"}]", "input"), protocol.Completed)
			b.expectUses(run.ID, "post look post look look look post", "post:succeeded look:succeeded post:succeeded look:succeeded chain:succeeded "+
				"post:replayed look:succeeded post:replayed look:succeeded chain:succeeded post:succeeded")
			results := []string{"post#1", "look#5 post#3 look#6", "post#7"}
			if agent == "actor" {
				results = append([]string{"post#1", "look#2 post#3 look#4"}, results...)
			}
			b.expectResults(results...)
			// The same agent has the writes in its own turns.
			last := b.lastRequest()
			if told := strings.Count(last.Input(), ": done") == 2 && strings.Contains(last.Input(), "- post {}"); last.System != agent || told != (agent != "actor") {
				t.Errorf("%s was asked %q", last.System, last.Input())
			}
		})
	}
}

func TestARetryAddsNoWriteAndAWriteMayStillBeMeantAgain(t *testing.T) {
	t.Parallel()
	twice := modeltest.Call("post", "{}").And("post", "{}")
	b := newBench(start(t, options{slots: -1, provider: answering(twice, modeltest.Answer{Fault: modeltest.BadRequest}, twice.And("post", "{}"), lastWord)}), "")
	b.work()
	run := b.awaitRun(b.submit("steps: [{name: a, agent: actor, retry: {max: 1, backoff_secs: 0.01}}]", "input"), protocol.Completed)
	b.expectUses(run.ID, "post post post", "post:succeeded post:succeeded post:replayed post:replayed post:succeeded")
	b.expectResults("post#1", "post#2", "post#1", "post#2", "post#3")
}

func TestACommandReadsItsArgumentsWithoutEscapesForHTML(t *testing.T) {
	t.Parallel()
	f := start(t, options{})
	f.write("tools.yaml", "commands: {echo: {run: [cat]}}")
	run := f.awaitRun(f.submit(`steps: [{name: a, tool: echo, params: {text: "${input}"}}]`, "<a> & b"), protocol.Completed)
	if want := `{"text":"<a> & b"}`; run.Output != want {
		t.Errorf("got %s, want %s", run.Output, want)
	}
}

func TestAToolPipelineGoesOnWhereItsWorkerWasLost(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindCompatible, modeltest.Call("chain", "{}"), lastWord)), "max_tool_calls: 3")
	id, takeOver := b.loseWorkerIn("look#3", actorStep)
	takeOver(func() { b.awaitRun(id, protocol.Completed) })
	b.expectUses(id, "look post look look", "look:succeeded post:succeeded look:succeeded chain:succeeded")
	b.expectResults("look#1 post#2 look#4")
	b.expectPaid(b.run(id), 2)
}
