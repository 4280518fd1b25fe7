package agent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestWhatBecomesOfAStep(t *testing.T) {
	t.Parallel()
	const schema = `output_schema: {type: object, properties: {kind: {enum: [bug, idea]}}, required: [kind]}`
	type answers = []modeltest.Answer
	broken, wrong := modeltest.Answer{Fault: modeltest.ServerError}, modeltest.Answer{Text: `{"kind":"other"}`}
	long := modeltest.Answer{Text: strings.Repeat("word ", 2000)}
	for name, test := range map[string]struct {
		step            string
		answers         answers
		status          protocol.Status
		calls, attempts int
		output, cause   string
	}{
		"two quick tries use no attempt": {"", answers{broken, broken, {Text: "ok"}}, protocol.Completed, 3, 1, "ok", ""},
		"a third fault fails it":         {"", answers{broken}, protocol.Failed, 3, 1, "", "500"},
		"a bad request is tried once an attempt": {
			"retry: {max: 1, backoff_secs: 0.1}", answers{{Fault: modeltest.BadRequest}, {Text: "ok"}}, protocol.Completed, 2, 2, "ok", "",
		},
		"a rate limit uses no attempt": {"", answers{{Fault: modeltest.RateLimited}, {Text: "ok"}}, protocol.Completed, 2, 1, "ok", ""},
		"one repair turn":              {schema, answers{wrong, {Text: `{"kind":"bug"}`}}, protocol.Completed, 2, 1, `{"kind":"bug"}`, ""},
		"and no more":                  {schema, answers{wrong}, protocol.Failed, 2, 1, "", "does not fit its output_schema"},
		"cut off":                      {"", answers{long}, protocol.Partial, 1, 1, "word word", "max_output_tokens (1000)"},
		"cut off with a schema":        {schema, answers{long}, protocol.Failed, 1, 1, "", "raise max_output_tokens"},
		"declined":                     {"", answers{{Stop: protocol.StopRefusal}}, protocol.Failed, 1, 1, "", "declined"},
		"max_tokens fails on real usage, and is not retried": {
			"budget: {max_tokens: 100}, retry: {max: 2}", answers{{Usage: protocol.Usage{Input: 95, Output: 6}}}, protocol.Failed, 1, 1, "", "max_tokens: 100",
		},
		"max_tokens does not fail on the worst case": {
			"budget: {max_tokens: 100}", answers{{Text: "ok", Usage: protocol.Usage{Input: 95, Output: 5}}}, protocol.Completed, 1, 1, "ok", "",
		},
		"max_tokens counts a reply with no usage at its worst": {
			"budget: {max_tokens: 1000}, " + schema, answers{{Text: "prose", HideUsage: true}}, protocol.Failed, 1, 1, "", "max_tokens: 1000",
		},
		"but keeps that reply if it is the answer": {
			"budget: {max_tokens: 1000}", answers{{Text: "ok", HideUsage: true}}, protocol.Completed, 1, 1, "ok", "",
		},
		"a gateway's 502 is charged": {"", answers{{BilledStatus: 502}}, protocol.Failed, 3, 1, "", "HTTP 502"},
		"a 403 fails it":             {"", answers{{Fault: modeltest.Forbidden}}, protocol.Failed, 1, 1, "", "Request blocked"},
		"max_cost_usd lowers the output limit": {
			"budget: {max_cost_usd: 0.003}", answers{long}, protocol.Partial, 1, 1, "word word", "max_cost_usd: 0.003",
		},
		"max_cost_usd fails on a bill above the worst case": {
			"budget: {max_cost_usd: 0.003}", answers{{Usage: protocol.Usage{Input: 20_000, Output: 5}}}, protocol.Failed, 1, 1, "", "max_cost_usd: 0.003",
		},
		"max_cost_usd too small to call": {"budget: {max_cost_usd: 0.00001}", answers{{}}, protocol.Failed, 0, 1, "", "max_cost_usd: 0.00001"},
		"max_seconds hands over to the fallback": {
			"budget: {max_seconds: 1}, on_error: fallback, fallback: {agent: backup}",
			answers{{Hold: make(chan struct{})}, {Text: "ok"}},
			protocol.Completed, 2, 2, "ok", "max_seconds: 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(test.answers...)})
			run := f.AwaitRun(f.Submit("steps: [{name: a, agent: first, "+test.step+"}]", "input"), test.status)
			step := run.Steps[0]
			if calls := len(f.Provider.Requests()); calls != test.calls || step.Attempts != test.attempts {
				t.Errorf("%d calls in %d attempts, want %d in %d", calls, step.Attempts, test.calls, test.attempts)
			}
			if !strings.HasPrefix(run.Output, test.output) || !strings.Contains(step.Error, test.cause) || test.cause == "" && step.Error != "" {
				t.Errorf("output %.40q and error %q, want %q and %q", run.Output, step.Error, test.output, test.cause)
			}
			if bill := f.Provider.Bill(); run.Cost < bill || run.EstimatedCost == 0 && run.Cost != bill || step.Cost != run.Cost {
				t.Errorf("the run cost %s (%s estimated) and its step %s, but the bill is %s", run.Cost, run.EstimatedCost, step.Cost, bill)
			}
		})
	}
}

func TestMembersShareTheirGroupsBudget(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Text: strings.Repeat("word ", 700)})})
	run := f.AwaitRun(f.Submit(`
steps:
  - name: all
    budget: {max_cost_usd: 0.01}
    parallel: [{name: a, agent: first}, {name: b, agent: first}, {name: c, agent: first}, {name: d, agent: first}]
`, "input"), protocol.Failed)
	if bill := f.Provider.Bill(); bill > protocol.Dollar/100 || bill < protocol.Dollar/200 || !strings.Contains(run.Error, "budget of step all") {
		t.Errorf("billed %s of $0.01, and ended with %q", bill, run.Error)
	}
}

func TestMaxSecondsLeavesOutTimePaused(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: 2 * time.Second}, modeltest.Answer{})})
	f.AwaitRun(f.Submit("budget: {max_seconds: 1.5}\n"+fleettest.PlainStep, "input"), protocol.Completed)
}

// This test runs alone, since it keeps a core busy and the other tests' workers could then fail to renew their leases.
func TestOutputsOfSeveralMegabytesPass(t *testing.T) {
	large := strings.Repeat("é", 1<<20) + "end"
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{MaxOutputTokens: 1 << 20, Script: func(request modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Text: map[string]string{"first": large, "second": request.Input()}[request.System], Usage: protocol.Usage{Input: 1, Output: 1}}
	}}})
	run := f.AwaitRun(f.Submit(`steps: [{name: a, agent: first}, {name: b, agent: second, input: "${steps.a.output}"}]`, "input"), protocol.Completed)
	if run.Output != large {
		t.Errorf("%d bytes came out of %d", len(run.Output), len(large))
	}
}

func TestARunKeepsTheDefinitionsItStartedWith(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	before := f.Submit(fleettest.PlainStep, "input")
	f.Write("agents/first.yaml", "system_prompt: edited")
	f.StartWorker(1, provider.New(modeltest.Getenv))
	f.AwaitRun(before, protocol.Completed)
	f.AwaitRun(f.Submit(fleettest.PlainStep, "input"), protocol.Completed)
	if got := f.Callers(); !slices.Equal(got, []string{"first", "edited"}) {
		t.Errorf("the prompts were %v", got)
	}
}

func TestAnInterruptedCallCountsAtItsWorstCase(t *testing.T) {
	t.Parallel()
	const worstCase = protocol.Dollar / 10
	never, _ := fleettest.Latch(t)
	options := fleettest.Answering(modeltest.Answer{Usage: protocol.Usage{Output: 1000}, Hold: never})
	options.Price = protocol.Rates{Output: 100 * protocol.Dollar}
	f := fleettest.Start(t, fleettest.Options{Provider: options})
	f.Write("pipelines/test.yaml", `steps: [{name: a, agent: first, budget: {max_seconds: 2}}]`)
	request := fleettest.BatchRequest(1)
	request.MaxCost = new(worstCase * 3 / 2)
	batch, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(3))
	f.Check(err)
	batch = f.AwaitBatch(batch.ID, protocol.Counts{Total: 3, Failed: 1, Pending: 2})
	if batch.Status != protocol.Paused || batch.EstimatedCost != worstCase || f.Provider.Bill() != worstCase {
		t.Errorf("the bill is %s; want one failed call that leaves no room for another, got %+v", f.Provider.Bill(), batch)
	}
	calls, err := f.Calls(f.Ctx, service.Process, protocol.SpendQuery{}, protocol.Page{Limit: 10})
	f.Check(err)
	if len(calls) != 1 || !calls[0].Estimated || !strings.Contains(calls[0].Error, "max_seconds") {
		t.Errorf("want one estimated call that names max_seconds, got %+v", calls)
	}
}
