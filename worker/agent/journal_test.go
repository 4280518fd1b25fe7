package agent_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/dispatcher"
	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestAnotherWorkerGoesOnInMidConversation(t *testing.T) {
	t.Parallel()
	for _, kind := range fleettest.ProviderKinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(kind, modeltest.Call("post", "{}"), modeltest.Call("post", `{"n":2}`).And("look", "{}"), fleettest.LastWord)), "")
			id, takeOver := loseWorkerIn(b, "look#3", fleettest.ActorStep)
			takeOver(func() { b.AwaitRun(id, protocol.Completed) })
			// The provider has checked every signature, and only the read that was not saved ran again.
			b.ExpectPaid(b.RunView(id), 3)
			expectUses(b, id, "post post look look", "post:succeeded post:succeeded look:succeeded")
			b.ExpectResults("post#1", "post#2", "look#4")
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
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindAnthropic, modeltest.Call("post", `{"a":1,"b":2}`))), "")
			id, takeOver := loseWorkerIn(b, "post#1", fleettest.ActorStep)
			if serverDown {
				b.LookupError.Store(new(errors.New("its server is down")))
			}
			b.Provider.SetScript(func(request modeltest.Request) modeltest.Answer {
				b.LookupError.Store(nil)
				return modeltest.Turns(again, again, fleettest.LastWord)(request)
			})
			takeOver(func() { b.AwaitRun(id, protocol.Completed) })
			expectUses(b, id, "post", "post:unknown post:unknown")
			b.ExpectResults("!"+unknown, "!"+unknown)
			b.ExpectPaid(b.RunView(id), 3)
		})
	}
	for name, test := range map[string]struct{ lostIn, ran, audit string }{
		"post":  {"post#1", "post", "post:unknown post:unknown"},
		"chain": {"post#2", "look post look", "look:succeeded post:unknown chain:unknown look:succeeded post:unknown chain:unknown"},
	} {
		t.Run("the tool step "+name+" fails, also when a person retries it", func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
			id, takeOver := loseWorkerIn(b, test.lostIn, "steps: [{name: a, tool: "+name+", retry: {max: 2}}]")
			takeOver(func() { b.AwaitRun(id, protocol.Failed) })
			b.Check(b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{}))
			if run := b.AwaitRun(id, protocol.Failed); !strings.Contains(run.Error, unknown) || run.Steps[0].Attempts != 2 {
				t.Errorf("ended as %+v", run)
			}
			expectUses(b, id, test.ran, test.audit)
		})
	}
}

func TestAWriteCutOffByCancellingIsNotRepeated(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindOpenAI, modeltest.Call("post", "{}"), fleettest.LastWord)), "")
	b.During = func(ctx context.Context, _ string) (string, error) {
		<-ctx.Done()
		return "", tool.ErrCutOff
	}
	b.StartToolWorker()
	id := b.Submit(fleettest.ActorStep, "input")
	rig.Eventually(t, "the write to start", func() bool { return b.ToolsRun() == "post" })
	b.Check(b.CancelRun(b.Ctx, service.Process, id))
	b.AwaitRun(id, protocol.Cancelled)
	b.Check(b.RetryRun(b.Ctx, service.Process, id, protocol.RetryRequest{}))
	b.ExpectPaid(b.AwaitRun(id, protocol.Completed), 2)
	expectUses(b, id, "post", "post:unknown")
	b.ExpectResults("!outcome is unknown")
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
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(
				writes, modeltest.Answer{Fault: modeltest.BadRequest}, writes.And("post", `{"text":"new"}`), fleettest.LastWord,
			)}), "")
			b.StartToolWorker()
			run := b.AwaitRun(b.Submit("steps: [{name: a, agent: actor, "+setting+"}]", "input"), protocol.Completed)
			expectUses(b, run.ID, "post look post look look look post", "post:succeeded look:succeeded post:succeeded look:succeeded chain:succeeded "+
				"post:replayed look:succeeded post:replayed look:succeeded chain:succeeded post:succeeded")
			results := []string{"post#1", "look#5 post#3 look#6", "post#7"}
			if agent == "actor" {
				results = append([]string{"post#1", "look#2 post#3 look#4"}, results...)
			}
			b.ExpectResults(results...)
			// The same agent has the writes in its own turns.
			last := b.LastRequest()
			if told := strings.Count(last.Input(), ": done") == 2 && strings.Contains(last.Input(), "- post {}"); last.System != agent || told != (agent != "actor") {
				t.Errorf("%s was asked %q", last.System, last.Input())
			}
		})
	}
}

func TestARetryAddsNoWriteAndAWriteMayStillBeMeantAgain(t *testing.T) {
	t.Parallel()
	twice := modeltest.Call("post", "{}").And("post", "{}")
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(twice, modeltest.Answer{Fault: modeltest.BadRequest}, twice.And("post", "{}"), fleettest.LastWord)}), "")
	b.StartToolWorker()
	run := b.AwaitRun(b.Submit("steps: [{name: a, agent: actor, retry: {max: 1, backoff_secs: 0.01}}]", "input"), protocol.Completed)
	expectUses(b, run.ID, "post post post", "post:succeeded post:succeeded post:replayed post:replayed post:succeeded")
	b.ExpectResults("post#1", "post#2", "post#1", "post#2", "post#3")
}

func TestACommandReadsItsArgumentsWithoutEscapesForHTML(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("tools.yaml", "commands: {echo: {run: [cat]}}")
	run := f.AwaitRun(f.Submit(`steps: [{name: a, tool: echo, params: {text: "${input}"}}]`, "<a> & b"), protocol.Completed)
	if want := `{"text":"<a> & b"}`; run.Output != want {
		t.Errorf("got %s, want %s", run.Output, want)
	}
}

func TestAToolPipelineGoesOnWhereItsWorkerWasLost(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindCompatible, modeltest.Call("chain", "{}"), fleettest.LastWord)), "max_tool_calls: 3")
	id, takeOver := loseWorkerIn(b, "look#3", fleettest.ActorStep)
	takeOver(func() { b.AwaitRun(id, protocol.Completed) })
	expectUses(b, id, "look post look look", "look:succeeded post:succeeded look:succeeded chain:succeeded")
	b.ExpectResults("look#1 post#2 look#4")
	b.ExpectPaid(b.RunView(id), 2)
}

// freezable is one worker's connection to the store. Once frozen is set, every call blocks until thawed is closed.
type freezable struct {
	engine.Engine
	frozen atomic.Bool
	thawed <-chan struct{}
}

func (s *freezable) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if s.frozen.Load() {
		<-s.thawed
	}
	return s.Engine.Read(ctx, queries...)
}

func (s *freezable) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if s.frozen.Load() {
		<-s.thawed
	}
	return s.Engine.Commit(ctx, txn)
}

// loseWorkerIn submits a pipeline to a worker that is frozen inside one use of a tool, and so loses
// its lease. That worker comes back once the function given to takeOver has returned.
func loseWorkerIn(b *fleettest.Bench, use, pipeline string) (id string, takeOver func(meanwhile func())) {
	thawed, thaw := fleettest.Latch(b.T)
	link := &freezable{Engine: b.Engine, thawed: thawed}
	b.During = func(_ context.Context, current string) (string, error) {
		if current == use {
			link.frozen.Store(true)
		}
		return current, nil
	}
	own, err := store.Open(b.Ctx, link)
	b.Check(err)
	stop := b.Background(worker.New(worker.Config{
		Store: own, Queue: b.Queue, Scheduler: dispatcher.New(dispatcher.Config{Store: own, Queue: b.Queue, Log: b.Log}),
		Models: provider.New(modeltest.Getenv), Tools: b, Slots: 1, Lease: fleettest.Lease, Log: b.Log,
	}).Run)
	id = b.Submit(pipeline, "input")
	rig.Eventually(b.T, "the worker to be frozen", link.frozen.Load)
	return id, func(meanwhile func()) {
		stop(func() {
			b.StartToolWorker()
			meanwhile()
			thaw()
		})
	}
}
