package plan_test

import (
	"encoding/json"
	"testing"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func text(s string) protocol.Part { return protocol.Part{Text: s} }

var input = protocol.Template{{Source: protocol.SourceInput}}

const router = `description: Route a ticket
budget: {max_cost_usd: 0.50, max_tokens: 80_000, max_seconds: 1.5}
steps:
  - name: sort
    agent: plain
    output_schema:
      type: object
      properties: {why: {type: string}, kind: {type: string, enum: [defect, feature]}}
    retry: {max: 2, backoff_secs: 0.25}
  - name: views
    when: {value: "${steps.sort.kind}", equals: defect}
    parallel:
      - {name: cause, agent: plain, on_error: continue}
      - {name: risk, agent: sorter, on_error: fallback, fallback: {agent: assistant}}
  - name: verdict
    agent: plain
    input: "${ticket.key} is a ${vars.kind}.\n${steps.cause.output}$${HOME}${ steps.risk.owner.team }"
`

func TestARouterCompiles(t *testing.T) {
	t.Parallel()
	ws := withPipeline(router).load(t)
	snapshot := compile(t, ws, "p", keyed).Snapshot
	equal(t, "plan", snapshot.Plan, protocol.Plan{
		Name: "p", Description: "Route a ticket", NeedsTicket: true,
		Budget: protocol.Budget{MaxCost: protocol.Dollar / 2, MaxTokens: 80_000, MaxTime: 1500 * time.Millisecond},
		Steps: []protocol.Step{
			{
				Name: "sort", Agent: "plain", Input: input, Retry: protocol.Retry{Max: 2, Backoff: 250 * time.Millisecond},
				Schema: json.RawMessage(`{"type":"object","properties":{"why":{"type":"string"},"kind":{"type":"string","enum":["defect","feature"]}}}`),
			},
			{
				Name: "views",
				When: &protocol.Condition{
					Value:    protocol.Template{{Source: protocol.SourceStep, Step: "sort", Path: []string{"kind"}}},
					Operator: protocol.Equals, Operand: protocol.Template{text("defect")},
				},
				Members: []protocol.Step{
					{Name: "cause", Agent: "plain", Input: input, OnError: protocol.OnErrorContinue},
					{
						Name: "risk", Agent: "sorter", Input: input, Schema: compile(t, ws, "sorter", keyed).Snapshot.Plan.Steps[0].Schema,
						OnError: protocol.OnErrorFallback, Fallback: &protocol.Fallback{Agent: "assistant", Input: input},
					},
				},
			},
			{Name: "verdict", Agent: "plain", Input: protocol.Template{
				{Source: protocol.SourceTicket, Path: []string{"key"}},
				text(" is a "),
				{Source: protocol.SourceVars, Path: []string{"kind"}},
				text(".\n"),
				{Source: protocol.SourceStep, Step: "cause"},
				text("${HOME}"),
				{Source: protocol.SourceStep, Step: "risk", Path: []string{"owner", "team"}},
			}},
		},
	})
	equal(t, "agents", len(snapshot.Agents), 3)
	equal(t, "prompt", snapshot.Agents["plain"].SystemPrompt, "Answer.")
	equal(t, "iterations", snapshot.Agents["plain"].MaxIterations, 10)
}

func TestMembersInheritTheirGroupsInputAndRetry(t *testing.T) {
	t.Parallel()
	group := compile(t, withPipeline(`steps:
  - name: outer
    input: shared
    retry: {max: 3}
    on_error: fallback
    fallback: {agent: plain}
    parallel:
      - {name: own, agent: plain, input: mine, retry: {max: 0}, on_error: fallback, fallback: {agent: plain}}
      - name: inner
        parallel:
          - {name: deep, agent: plain, on_error: fallback, fallback: {agent: plain, input: other}}
          - {name: lint, tool: ticket.lint}
`).load(t), "p", keyed).Snapshot.Plan.Steps[0]
	own, inner := group.Members[0], group.Members[1]
	deep, lint := inner.Members[0], inner.Members[1]
	equal(t, "retries", []int{group.Retry.Max, own.Retry.Max, inner.Retry.Max, deep.Retry.Max, lint.Retry.Max}, []int{0, 0, 0, 3, 3})
	shared, mine := protocol.Template{text("shared")}, protocol.Template{text("mine")}
	equal(t, "inputs", []protocol.Template{group.Input, own.Input, deep.Input, lint.Input}, []protocol.Template{nil, mine, shared, nil})
	equal(t, "fallbacks' inputs",
		[]protocol.Template{group.Fallback.Input, own.Fallback.Input, deep.Fallback.Input},
		[]protocol.Template{shared, mine, {text("other")}})
}

func TestAnAgentAloneIsOneStep(t *testing.T) {
	t.Parallel()
	ws := files{"agents/revisión.v2.yaml": "{description: Checks, system_prompt: Check., max_iterations: 3, output_schema: {type: string}}"}.load(t)
	snapshot := compile(t, ws, "revisión.v2", keyed).Snapshot
	equal(t, "plan", snapshot.Plan, protocol.Plan{Name: "revisión.v2", Description: "Checks", Steps: []protocol.Step{
		{Name: "revisi_n_v2", Agent: "revisión.v2", Input: input, Schema: json.RawMessage(`{"type":"string"}`)},
	}})
	equal(t, "iterations", snapshot.Agents["revisión.v2"].MaxIterations, 3)
}

func TestAStepsSchemaWinsAndLosesUnknownKeywords(t *testing.T) {
	t.Parallel()
	compiled := compile(t, withPipeline(`steps:
  - name: a
    agent: sorter
    output_schema:
      properties:
        request: {type: [string, null], description: The request, as written.}
`).load(t), "p", keyed)
	equal(t, "schema", string(compiled.Snapshot.Plan.Steps[0].Schema),
		`{"properties":{"request":{"type":["string","null"],"description":"The request"}}}`)
	expect(t, compiled.Notices, `pipelines/p.yaml:4: output_schema: dropped the unknown keyword "as written."`)
}

func TestOperandsAreText(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]protocol.Template{
		"true": {text("true")}, "True": {text("true")}, `"True"`: {text("True")}, "no": {text("no")}, "3": {text("3")},
		"1.10": {text("1.10")}, "2026-01-02": {text("2026-01-02")}, "null": {text("null")}, `""`: {}, `"${input}"`: input,
	} {
		ws := withPipeline(`steps: [{name: a, agent: plain, when: {value: "${input}", not_equals: ` + written + `}}]`).load(t)
		equal(t, written, compile(t, ws, "p", keyed).Snapshot.Plan.Steps[0].When.Operand, want)
	}
}

func TestLintParameters(t *testing.T) {
	t.Parallel()
	within := func(rules protocol.Value) *protocol.Value {
		return &protocol.Value{Object: map[string]protocol.Value{"ignore": rules}}
	}
	for params, want := range map[string]*protocol.Value{
		"{}":                               nil,
		"{ignore: }":                       nil,
		"{ignore: []}":                     {Literal: json.RawMessage(`{"ignore":[]}`)},
		"{ignore: [no_owner]}":             {Literal: json.RawMessage(`{"ignore":["no_owner"]}`)},
		`{ignore: "${input}"}`:             within(protocol.Value{Text: input}),
		`{ignore: [no_owner, "${input}"]}`: within(protocol.Value{List: []protocol.Value{{Literal: json.RawMessage(`"no_owner"`)}, {Text: input}}}),
	} {
		// With no agent, neither a model nor a valid models.yaml is needed.
		ws := files{"pipelines/p.yaml": "steps: [{name: a, tool: ticket.lint, params: " + params + "}]", "models.yaml": "]"}.load(t)
		equal(t, params, compile(t, ws, "p", env()).Snapshot.Plan.Steps[0].Params, want)
	}
}

func TestDescribeFillsInDefaultsAndNeedsNoKey(t *testing.T) {
	t.Parallel()
	workspace := withPipeline(router)
	workspace["models.yaml"] = "bindings: {assistant: openai/gpt-6-luna}"
	detail, err := plan.Describe(workspace.load(t), "p", env())
	if err != nil {
		t.Fatal(err)
	}
	fail := protocol.OnErrorFail
	equal(t, "detail", detail, protocol.PipelineDetail{
		PipelineInfo: protocol.PipelineInfo{
			Listing:     protocol.Listing{Name: "p", Description: "Route a ticket", Source: protocol.LayerLocal, File: "pipelines/p.yaml"},
			NeedsTicket: true,
		},
		Budget:  protocol.BudgetDetail{MaxCost: protocol.Dollar / 2, MaxTokens: 80_000, MaxSeconds: 1.5},
		Notices: []string{},
		Steps: []protocol.StepDetail{
			{
				Name: "sort", Agent: "plain", Input: "${input}", Fields: []string{"why", "kind"},
				Retry: protocol.RetryDetail{Max: 2, BackoffSecs: 0.25}, OnError: fail,
			},
			{Name: "views", When: `${steps.sort.kind} equals "defect"`, OnError: fail, Members: []protocol.StepDetail{
				{Name: "cause", Agent: "plain", Input: "${input}", OnError: protocol.OnErrorContinue},
				{
					Name: "risk", Agent: "sorter", Input: "${input}", Fields: []string{"kind", "urgent", "owner"}, OnError: protocol.OnErrorFallback,
					Fallback: &protocol.StepDetail{Name: "risk", Agent: "assistant", Model: "openai/gpt-6-luna", Input: "${input}", OnError: fail},
				},
			}},
			{
				Name: "verdict", Agent: "plain", OnError: fail,
				Input: "${ticket.key} is a ${vars.kind}.\n${steps.cause.output}$${HOME}${steps.risk.owner.team}",
			},
		},
	})
}
