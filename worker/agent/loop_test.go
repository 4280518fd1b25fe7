package agent_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

// expectUses checks the tools that really ran, and the audit's concluded uses as TOOL:OUTCOME.
func expectUses(b *fleettest.Bench, id, ran, audit string) {
	b.T.Helper()
	transcripts, err := b.Transcripts(b.Ctx, service.Process, id)
	b.Check(err)
	var uses []string
	for _, transcript := range transcripts {
		for _, entry := range transcript.Entries {
			if use := entry.Tool; use != nil && use.Outcome != protocol.ToolStarted {
				uses = append(uses, use.Tool+":"+string(use.Outcome))
			}
		}
	}
	b.Expect("the tools that ran", b.ToolsRun(), ran)
	b.Expect("the audit", strings.Join(uses, " "), audit)
}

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
			turns: turns{look.And("post", `{"text":"hi"}`), modeltest.Call("look", ""), fleettest.LastWord}, status: protocol.Completed, calls: 3, output: "done",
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
			turns: turns{cutOff.And("look", "{}").And("post", half), modeltest.Call("post", half), fleettest.LastWord}, status: protocol.Completed, calls: 3, output: "done",
			ran: "look", audit: "look:succeeded post:refused post:refused", told: []string{"look#1", "!output limit", "!cut off"},
		},
		"and are not tried for ever": {
			agent: "max_iterations: 2", turns: turns{modeltest.Call("post", half)}, status: protocol.Partial, calls: 2, cause: "max_iterations (2)",
			audit: "post:refused post:refused", told: []string{"!cut off"},
		},
		"an ungranted tool and bad arguments": {
			turns:  turns{modeltest.Call("hidden", "{}").And("post", `{"wrong":1}`).And("files.read", "{}"), fleettest.LastWord},
			status: protocol.Completed, calls: 2, output: "done",
			audit: "hidden:refused post:refused files.read:refused", told: []string{"!no tool", "!no parameter wrong", "!no tool"},
		},
		"max_tool_calls": {
			agent: "max_tool_calls: 3", turns: turns{modeltest.Answer{Text: "So far"}.And("look", "{}").And("look", "{}")},
			status: protocol.Partial, calls: 2, output: "So far", cause: "max_tool_calls (3)",
			ran: "look look look", audit: "look:succeeded look:succeeded look:succeeded", told: []string{"look#1", "look#2"},
		},
	} {
		for _, kind := range fleettest.ProviderKinds {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(kind, test.turns...)), test.agent)
				b.StartToolWorker()
				run := b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), test.status)
				if run.Output != test.output || !strings.Contains(run.Steps[0].Error, test.cause) {
					t.Errorf("output %q and error %q, want %q and %q", run.Output, run.Steps[0].Error, test.output, test.cause)
				}
				expectUses(b, run.ID, test.ran, test.audit)
				b.ExpectResults(test.told...)
				b.ExpectPaid(run, test.calls)
			})
		}
	}
}

func TestAModelThatAlwaysCallsAToolEndsAsPartial(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindCompatible, modeltest.Answer{Text: "So far"}.And("look", "{}"), modeltest.Answer{Text: "\n"}.And("look", "{}"))), "")
	b.StartToolWorker()
	id := b.StartBatch(fleettest.ActorStep, 2, 2)
	b.AwaitBatch(id, protocol.Counts{Total: 2, Partial: 2})
	results, err := b.BatchTickets(b.Ctx, service.Process, id, protocol.Page{Limit: 2})
	b.Check(err)
	if calls := len(b.Provider.Requests()); calls != 2*10 || results[0].Output != "So far" {
		t.Errorf("%d calls ended in %+v", calls, results)
	}
}

func TestEachTurnHasItsOwnQuickTries(t *testing.T) {
	t.Parallel()
	look, broken := modeltest.Call("look", "{}"), modeltest.Answer{Fault: modeltest.ServerError}
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(broken, look, broken, look, broken, fleettest.LastWord)}), "")
	b.StartToolWorker()
	expectUses(b, b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), protocol.Completed).ID, "look look", "look:succeeded look:succeeded")
}

func TestLongResultsAreShortenedToFitTheContext(t *testing.T) {
	t.Parallel()
	look := modeltest.Call("look", "{}")
	opts := fleettest.Scripted(protocol.KindAnthropic, look.And("look", "{}"), look, look, look, fleettest.LastWord)
	opts.Provider.ContextTokens = 8000
	b := fleettest.NewBench(fleettest.Start(t, opts), "")
	b.During = func(context.Context, string) (string, error) {
		return "start" + strings.Repeat("é", 50_000) + "end", nil
	}
	b.StartToolWorker()
	b.ExpectPaid(b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), protocol.Completed), 5)
	for _, result := range b.LastRequest().Results() {
		text := result.Text
		if !strings.HasPrefix(text, "starté") || !strings.HasSuffix(text, "éend") || !strings.Contains(text, "of 100008 bytes are left out") ||
			strings.ContainsRune(text, utf8.RuneError) {
			t.Errorf("the model was told %q", text)
		}
	}
}

func TestADryRunRunsOnlyToolsThatRead(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.StartToolWorker()
	b.Write("pipelines/test.yaml", `
steps:
  - {name: a, tool: look}
  - {name: b, tool: post, output_schema: {type: object, properties: {id: {const: 7}}, required: [id]}}
  - {name: c, tool: deploy}
  - {name: d, tool: chain}
  - {name: e, agent: actor, approval: required}
`)
	run, err := b.SubmitRun(b.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test", DryRun: true}, Input: "input"})
	b.Check(err)
	run = b.AwaitRun(run.ID, protocol.Completed)
	expectUses(b, run.ID, "look look", "look:succeeded post:simulated deploy:simulated look:succeeded post:simulated chain:simulated")
	b.Expect("the placeholder", string(run.Vars["id"]), "7")
	b.ExpectPaid(run, 0)
}

func TestAWorkerThatLacksAToolPausesTheRun(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindAnthropic, modeltest.Call("post", "{}"), fleettest.LastWord)), "")
	missing := error(&tool.MissingError{Message: "CHAT_TOKEN is not set"})
	b.LookupError.Store(&missing)
	b.During = func(_ context.Context, use string) (string, error) {
		return use, map[string]error{"post#1": missing}[use]
	}
	b.StartToolWorker()
	id := b.Submit(fleettest.ActorStep, "input")
	// Listing the tools causes the first pause, and starting a tool causes the second.
	for turns := range 2 {
		run := b.AwaitRun(id, protocol.Paused)
		if *run.Pause != (protocol.Pause{Cause: protocol.PauseWorker, Reason: missing.Error()}) {
			t.Errorf("paused by %+v", run.Pause)
		}
		b.ExpectPaid(run, turns)
		b.LookupError.Store(nil)
		b.Check(b.ResumeRun(b.Ctx, service.Process, id, protocol.ResumeRequest{}))
	}
	b.ExpectPaid(b.AwaitRun(id, protocol.Completed), 2)
	expectUses(b, id, "post post", "post:not_run post:succeeded")
}

func TestAToolThatCannotBeReachedIsRetried(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
	b.LookupError.Store(new(errors.New("its server is down")))
	b.StartToolWorker()
	run := b.AwaitRun(b.Submit(`steps: [{name: a, tool: post, retry: {max: 1, backoff_secs: 0.01}}]`, "input"), protocol.Failed)
	expectUses(b, run.ID, "", "post:failed post:failed")
}

func TestMaxSecondsInterruptsATool(t *testing.T) {
	t.Parallel()
	for name, outcome := range map[string]string{"look": "failed", "post": "unknown"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "")
			b.During = func(ctx context.Context, _ string) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			}
			b.StartToolWorker()
			run := b.AwaitRun(b.Submit("steps: [{name: a, tool: "+name+", budget: {max_seconds: 0.2}}]", "input"), protocol.Failed)
			if !strings.Contains(run.Error, "max_seconds: 0.2") || run.Steps[0].DurationMS < 190 {
				t.Errorf("ended as %+v", run)
			}
			expectUses(b, run.ID, name, name+":"+outcome)
		})
	}
}

func TestAToolPipelinesInnerCallsCount(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(protocol.KindOpenAI, modeltest.Call("chain", "{}"))), "max_tool_calls: 4")
	b.StartToolWorker()
	run := b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), protocol.Partial)
	expectUses(b, run.ID, "look post look look", "look:succeeded post:succeeded look:succeeded chain:succeeded look:succeeded")
	b.ExpectResults("look#1 post#2 look#3")
}
