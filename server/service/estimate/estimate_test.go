package estimate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/server/service/estimate"
)

const cent = protocol.Dollar / 100

// Agents are named for their models. The first two models charge only for output: at most one cent and ten cents.
const models = `
providers: {mock: {kind: openai-compatible, base_url: "http://127.0.0.1/v1"}}
models:
  cheap: {provider: mock, id: cheap, max_output_tokens: 1000, price: {input: 0, output: 10}}
  dear: {provider: mock, id: dear, max_output_tokens: 1000, price: {input: 0, output: 100}}
  reader: {provider: mock, id: reader, max_output_tokens: 1000, price: {input: 1000, cache_write: 1000, output: 0}}
bindings: {cheap: cheap, dear: dear, reader: reader}
`

func estimator(t *testing.T, pipeline string) *estimate.Estimator {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"models.yaml": models, "pipelines/test.yaml": pipeline,
		"agents/cheap.yaml": "system_prompt: Go", "agents/dear.yaml": "system_prompt: Go", "agents/reader.yaml": "system_prompt: Go",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	compiled, err := plan.Compile(config.Load(dir), plan.Target{Pipeline: "test"}, plan.Options{DryRun: true})
	if err != nil {
		t.Fatal(err)
	}
	return &estimate.Estimator{Snapshot: &compiled.Snapshot}
}

func TestTheRangeCoversEveryRoute(t *testing.T) {
	const (
		kind   = `output_schema: {type: object, properties: {kind: {type: string}}}`
		other  = `output_schema: {type: object, properties: {fix: {type: string}}}`
		sorter = `steps: [{name: sort, agent: cheap, ` + kind + `}, `
		ifBug  = `when: {value: "${vars.kind}", equals: bug}`
		ifTask = `when: {value: "${vars.kind}", equals: task}`
	)
	// With no history a call costs at least a twentieth of its worst case, and low is given in those twentieths.
	for name, test := range map[string]struct {
		pipeline  string
		low, high protocol.Money
	}{
		"steps and members add up": {
			`steps: [{name: a, agent: cheap}, {name: g, parallel: [{name: b, agent: dear}, {name: c, agent: dear}]}]`, 21, 21,
		},
		"only the dearest branch counts": {
			sorter + `{name: a, agent: dear, ` + other + `, ` + ifBug + `}, {name: b, agent: cheap, ` + ifTask + `}]`, 1, 11,
		},
		"a branch may have several steps": {
			sorter + `{name: a, agent: dear, ` + ifBug + `}, {name: b, agent: dear, ` + ifTask + `}, {name: c, agent: dear, ` + ifBug + `}]`, 1, 21,
		},
		"a branch may route again": {
			sorter + `{name: a, agent: dear, ` + kind + `, ` + ifBug + `}, {name: b, agent: dear, ` + ifTask + `}]`, 1, 21,
		},
		"other conditions may hold together": {
			sorter + `{name: a, agent: dear, ` + ifBug + `}, {name: b, agent: dear, when: {value: "${vars.kind}", contains: b}}]`, 1, 21,
		},
		"a condition on the ticket is decided now": {
			`steps: [{name: a, agent: dear, when: {value: "${ticket.type}", equals: Story}},
			  {name: b, agent: cheap, when: {value: "${ticket.type}", equals: Bug}}]`, 1, 1,
		},
		"budgets bound it": {
			`{budget: {max_cost_usd: 0.12}, steps: [{name: a, agent: dear}, {name: b, agent: dear}]}`, 20, 12,
		},
	} {
		got := estimator(t, strings.ReplaceAll(test.pipeline, "\t", "")).Run("", &protocol.Ticket{Key: "T-1", Type: "Bug"})
		if want := (protocol.Estimate{Low: test.low * cent / 20, High: test.high * cent}); got != want {
			t.Errorf("%s: %+v, want %+v", name, got, want)
		}
	}
}

func TestHistoryNarrowsTheRange(t *testing.T) {
	e := estimator(t, `steps: [{name: a, agent: dear}]`)
	e.History = map[string]budget.History{"dear": {Calls: 4, Output: 800, PeakOutput: 400}}
	if got, want := e.Run("", nil), (protocol.Estimate{Low: cent, High: 6 * cent}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}
}

func TestPromptsCountTheInputAndEarlierOutputs(t *testing.T) {
	const perToken = cent / 10
	got := estimator(t, `steps: [{name: a, agent: reader}]`).Run(strings.Repeat("word", 1000), nil)
	if got.Low > 1000*perToken || got.High < 1000*perToken || got.High > 3*got.Low {
		t.Errorf("a prompt of about 1,000 tokens is estimated at %+v", got)
	}
	got = estimator(t, `steps: [{name: a, agent: cheap}, {name: b, agent: reader, input: "${steps.a.output}"}]`).Run("", nil)
	if got.Low > 100*perToken || got.High < 1000*perToken {
		t.Errorf("reading an output of 50 to 1,000 tokens is estimated at %+v", got)
	}
}

func TestEconomyHalvesTheRangeButNotTheLeastCap(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		economy        bool
		tier           protocol.Tier
		high, leastCap protocol.Money
	}{
		{false, protocol.TierBatch, 10 * cent, 10 * cent},
		{true, protocol.TierBatch, 5 * cent, 10 * cent},
		{true, protocol.TierFlex, 5 * cent, 10 * cent},
		{true, protocol.TierStandard, 10 * cent, 10 * cent},
	} {
		e := estimator(t, "steps: [{agent: dear}]")
		agent := e.Snapshot.Agents["dear"]
		agent.Model.Economy = c.tier
		e.Economy, e.Snapshot.Agents["dear"] = c.economy, agent
		if got := e.Run("", nil); got.High != c.high || got.Low != c.high/20 || e.LeastCap() != c.leastCap {
			t.Errorf("%+v: got %+v and a least cap of %s", c, got, e.LeastCap())
		}
	}
}
