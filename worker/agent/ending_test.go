package agent_test

import (
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestOnlyAGoodEndingCompletes(t *testing.T) {
	t.Parallel()
	const schema = `output_schema: {type: object, properties: {kind: {enum: [bug]}}, required: [kind]}`
	type turns = []modeltest.Answer
	look, asText := modeltest.Call("look", "{}"), modeltest.Answer{Text: `<tool_call>{"name":"look","arguments":{}}</tool_call>`}
	unenforced := modeltest.Answer{Text: `{"kind":"bug"}`, Reason: "schema_enforcement_failed"}
	for name, test := range map[string]struct {
		kind          protocol.ProviderKind
		agent         string
		turns         turns
		calls         int
		output, cause string
		ran           string
	}{
		"an empty answer": {kind: protocol.KindOpenAI, turns: turns{{Text: " \u200b\n"}}, calls: 1, cause: "answer is empty"},
		"an aborted turn runs no tool": {
			turns: turns{modeltest.Answer{Text: "I will", Reason: "abort"}.And("post", `{"text":"hi"}`)}, calls: 1, cause: `stop reason "abort"`,
		},
		"reasoning up to the limit": {
			kind: protocol.KindAnthropic, agent: schema, turns: turns{{Empty: true, Stop: protocol.StopLength}},
			calls: 1, cause: "raise max_output_tokens in models.yaml or lower the model's effort",
		},
		"a think block up to the limit": {turns: turns{{Text: "<think>It may", Stop: protocol.StopLength}}, calls: 1, cause: "reasoning used all"},
		"nothing but reasoning":         {agent: schema, turns: turns{{Text: "<think>A bug.</think>"}}, calls: 1, cause: "all its text is reasoning"},
		"each call as text is repaired, with tools": {
			agent: schema, turns: turns{asText, look, asText, look, {}}, calls: 5, output: `{"kind":"bug"}`, ran: "look look",
		},
		"but not two in a row":           {turns: turns{asText}, calls: 2, cause: "tool call could not be run (it was written as text)"},
		"a failed enforcement, repaired": {kind: protocol.KindAnthropic, agent: schema, turns: turns{unenforced, {}}, calls: 2, output: `{"kind":"bug"}`},
		"a failed enforcement, twice":    {kind: protocol.KindAnthropic, agent: schema, turns: turns{unenforced}, calls: 2, cause: "schema_enforcement_failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := fleettest.NewBench(fleettest.Start(t, fleettest.Scripted(test.kind, test.turns...)), test.agent)
			b.StartToolWorker()
			status := protocol.Completed
			if test.cause != "" {
				status = protocol.Failed
			}
			run := b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), status)
			if run.Output != test.output || !strings.Contains(run.Steps[0].Error, test.cause) {
				t.Errorf("output %q and error %q, want %q and %q", run.Output, run.Steps[0].Error, test.output, test.cause)
			}
			expectUses(b, run.ID, test.ran, strings.ReplaceAll(test.ran, "look", "look:succeeded"))
			b.ExpectPaid(run, test.calls)
		})
	}
}

func TestAnAutonomousAgentIsNotToldToCarryOnAfterABadEnding(t *testing.T) {
	t.Parallel()
	for cause, test := range map[string]struct {
		answer modeltest.Answer
		calls  int
	}{
		"abort":              {modeltest.Answer{Reason: "abort"}.And("finish", `{"summary":"Fixed"}`), 1},
		"reasoning used all": {modeltest.Answer{Empty: true, Stop: protocol.StopLength}, 1},
		"written as text":    {modeltest.Answer{Text: `{"name":"finish","arguments":{"summary":"Fixed"}}`}, 2},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(test.answer)})
			run := f.AwaitRun(submitTicket(f, fleettest.PlainStep+"\nattach: [{agent: backup, mode: autonomous, tickets: [AB-1]}]", false), protocol.Failed)
			if calls := len(f.Provider.Requests()); calls != test.calls || !strings.Contains(run.Error, cause) {
				t.Errorf("%d calls ended in %q", calls, run.Error)
			}
		})
	}
}
