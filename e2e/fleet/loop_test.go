package fleet

import (
	"context"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestTheLoopOnEveryProvider(t *testing.T) {
	t.Parallel()
	const (
		half   = `{"text":"hal`
		schema = `output_schema: {type: object, properties: {kind: {enum: [bug]}}, required: [kind]}`
	)
	type turns = []modeltest.Answer
	look, cutOff := modeltest.Call("look", "{}"), modeltest.Answer{Stop: protocol.StopLength}
	for name, test := range map[string]struct {
		agent         string
		turns         turns
		status        protocol.Status
		calls         int
		output, cause string
		ran, audit    string
		told          []string
	}{
		"think, act, observe": {
			turns: turns{look.And("post", `{"text":"hi"}`), modeltest.Call("look", ""), lastWord}, status: protocol.Completed, calls: 3, output: "done",
			ran: "look post look", audit: "look:succeeded post:succeeded look:succeeded", told: []string{"look#1", "post#2", "look#3"},
		},
		"a schema met at once": {
			agent: schema, turns: turns{look, {}}, status: protocol.Completed, calls: 2, output: `{"kind":"bug"}`,
			ran: "look", audit: "look:succeeded", told: []string{"look#1"},
		},
		"a schema met by a repair that may call no tool": {
			agent: schema, turns: turns{look, {Text: "It is a bug."}, look}, status: protocol.Completed, calls: 3, output: `{"kind":"bug"}`,
			ran: "look", audit: "look:succeeded", told: []string{"look#1"},
		},
		"cut-off arguments never run": {
			turns: turns{cutOff.And("look", "{}").And("post", half), modeltest.Call("post", half), lastWord}, status: protocol.Completed, calls: 3, output: "done",
			ran: "look", audit: "look:succeeded post:refused post:refused", told: []string{"look#1", "!output limit", "!cut off"},
		},
		"and are not tried for ever": {
			agent: "max_iterations: 2", turns: turns{modeltest.Call("post", half)}, status: protocol.Partial, calls: 2, cause: "max_iterations (2)",
			audit: "post:refused post:refused", told: []string{"!cut off"},
		},
		"an ungranted tool and bad arguments": {
			turns:  turns{modeltest.Call("hidden", "{}").And("post", `{"wrong":1}`).And("files.read", "{}"), lastWord},
			status: protocol.Completed, calls: 2, output: "done",
			audit: "hidden:refused post:refused files.read:refused", told: []string{"!no tool", "!no parameter wrong", "!no tool"},
		},
		"max_tool_calls": {
			agent: "max_tool_calls: 3", turns: turns{modeltest.Answer{Text: "So far"}.And("look", "{}").And("look", "{}")},
			status: protocol.Partial, calls: 2, output: "So far", cause: "max_tool_calls (3)",
			ran: "look look look", audit: "look:succeeded look:succeeded look:succeeded", told: []string{"look#1", "look#2"},
		},
	} {
		for _, kind := range providerKinds {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				b := newBench(start(t, scripted(kind, test.turns...)), test.agent)
				b.work()
				run := b.awaitRun(b.submit(actorStep, "input"), test.status)
				if run.Output != test.output || !strings.Contains(run.Steps[0].Error, test.cause) {
					t.Errorf("output %q and error %q, want %q and %q", run.Output, run.Steps[0].Error, test.output, test.cause)
				}
				b.expectUses(run.ID, test.ran, test.audit)
				b.expectResults(test.told...)
				b.expectPaid(run, test.calls)
			})
		}
	}
}

func TestAModelThatAlwaysCallsAToolEndsAsPartial(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindCompatible, modeltest.Answer{Text: "So far"}.And("look", "{}"), modeltest.Answer{Text: "\n"}.And("look", "{}"))), "")
	b.work()
	id := b.submitBatch(actorStep, 2, 2)
	b.awaitBatch(id, protocol.Counts{Total: 2, Partial: 2})
	results, err := b.BatchTickets(b.ctx, service.Process, id, protocol.Page{Limit: 2})
	b.check(err)
	if calls := len(b.provider.Requests()); calls != 2*10 || results[0].Output != "So far" {
		t.Errorf("%d calls ended in %+v", calls, results)
	}
}

func TestEachTurnHasItsOwnQuickTries(t *testing.T) {
	t.Parallel()
	look, broken := modeltest.Call("look", "{}"), modeltest.Answer{Fault: modeltest.ServerError}
	b := newBench(start(t, options{slots: -1, provider: answering(broken, look, broken, look, broken, lastWord)}), "")
	b.work()
	b.expectUses(b.awaitRun(b.submit(actorStep, "input"), protocol.Completed).ID, "look look", "look:succeeded look:succeeded")
}

func TestLongResultsAreShortenedToFitTheContext(t *testing.T) {
	t.Parallel()
	look := modeltest.Call("look", "{}")
	opts := scripted(protocol.KindAnthropic, look.And("look", "{}"), look, look, look, lastWord)
	opts.provider.ContextTokens = 8000
	b := newBench(start(t, opts), "")
	b.during = func(context.Context, string) (string, error) {
		return "start" + strings.Repeat("é", 50_000) + "end", nil
	}
	b.work()
	b.expectPaid(b.awaitRun(b.submit(actorStep, "input"), protocol.Completed), 5)
	for _, result := range b.lastRequest().Results() {
		text := result.Text
		if !strings.HasPrefix(text, "starté") || !strings.HasSuffix(text, "éend") || !strings.Contains(text, "of 100008 bytes are left out") ||
			strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("the model was told %q", text)
		}
	}
}

func TestADryRunRunsOnlyToolsThatRead(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	b.work()
	b.write("pipelines/test.yaml", `
steps:
  - {name: a, tool: look}
  - {name: b, tool: post, output_schema: {type: object, properties: {id: {const: 7}}, required: [id]}}
  - {name: c, tool: deploy}
  - {name: d, tool: chain}
  - {name: e, agent: actor, approval: required}
`)
	run, err := b.SubmitRun(b.ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test", DryRun: true}, Input: "input"})
	b.check(err)
	run = b.awaitRun(run.ID, protocol.Completed)
	b.expectUses(run.ID, "look look", "look:succeeded post:simulated deploy:simulated look:succeeded post:simulated chain:simulated")
	b.expect("the placeholder", string(run.Vars["id"]), "7")
	b.expectPaid(run, 0)
}

func TestAWorkerThatLacksAToolPausesTheRun(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindAnthropic, modeltest.Call("post", "{}"), lastWord)), "")
	missing := error(&tool.MissingError{Message: "CHAT_TOKEN is not set"})
	b.lookupError.Store(&missing)
	b.during = func(_ context.Context, use string) (string, error) {
		return use, map[string]error{"post#1": missing}[use]
	}
	b.work()
	id := b.submit(actorStep, "input")
	// The first pause comes of listing the tools, and the second of starting one.
	for turns := range 2 {
		run := b.awaitRun(id, protocol.Paused)
		if *run.Pause != (protocol.Pause{Cause: protocol.PauseWorker, Reason: missing.Error()}) {
			t.Errorf("paused by %+v", run.Pause)
		}
		b.expectPaid(run, turns)
		b.lookupError.Store(nil)
		b.check(b.ResumeRun(b.ctx, service.Process, id, protocol.ResumeRequest{}))
	}
	b.expectPaid(b.awaitRun(id, protocol.Completed), 2)
	b.expectUses(id, "post post", "post:not_run post:succeeded")
}

func TestAToolThatCannotBeReachedIsRetried(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, options{slots: -1}), "")
	b.lookupError.Store(new(errors.New("its server is down")))
	b.work()
	run := b.awaitRun(b.submit(`steps: [{name: a, tool: post, retry: {max: 1, backoff_secs: 0.01}}]`, "input"), protocol.Failed)
	b.expectUses(run.ID, "", "post:failed post:failed")
}

func TestMaxSecondsInterruptsATool(t *testing.T) {
	t.Parallel()
	for name, outcome := range map[string]string{"look": "failed", "post": "unknown"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(start(t, options{slots: -1}), "")
			b.during = func(ctx context.Context, _ string) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			}
			b.work()
			run := b.awaitRun(b.submit("steps: [{name: a, tool: "+name+", budget: {max_seconds: 0.2}}]", "input"), protocol.Failed)
			if !strings.Contains(run.Error, "max_seconds: 0.2") || run.Steps[0].DurationMS < 190 {
				t.Errorf("ended as %+v", run)
			}
			b.expectUses(run.ID, name, name+":"+outcome)
		})
	}
}

func TestAToolPipelinesInnerCallsCount(t *testing.T) {
	t.Parallel()
	b := newBench(start(t, scripted(protocol.KindOpenAI, modeltest.Call("chain", "{}"))), "max_tool_calls: 4")
	b.work()
	run := b.awaitRun(b.submit(actorStep, "input"), protocol.Partial)
	b.expectUses(run.ID, "look post look look", "look:succeeded post:succeeded look:succeeded chain:succeeded look:succeeded")
	b.expectResults("look#1 post#2 look#3")
}
