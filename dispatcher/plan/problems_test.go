package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func TestOneMistakeInAStepGivesOneMessage(t *testing.T) {
	t.Parallel()
	const around = `steps:
  - {name: sort, agent: sorter}
  - {name: views, parallel: [{name: free, agent: plain}, {name: inner, agent: plain, output_schema: {properties: {score: {}}}}]}
  - {%s}
  - {name: last, agent: sorter}
`
	const step = "name: a, agent: plain, "
	reading := func(placeholder string) string { return step + `input: "x ` + placeholder + `"` }
	when := func(condition string) string { return step + "when: {" + condition + "}" }
	for written, want := range map[string]string{
		"nmae: a, agent: plain":                     `did you mean "name"?`,
		"name: a b, agent: plain":                   `"a b" cannot be a step's name`,
		"name: free, agent: plain":                  `duplicate step name "free", first used on line 3`,
		"name: a":                                   "needs one of agent, tool and parallel",
		"name: a, agnet: plain":                     `unknown key "agnet" in a step; did you mean "agent"?`,
		"name: a, agent:plain":                      `key "agent" needs a space after its colon`,
		"name: a, agent: plian":                     `there is no agent "plian"; did you mean "plain"?`,
		`name: a, agent: ""`:                        "agent is empty",
		"name: a, prompt: Be brief":                 "no prompt of its own",
		"name: a, agent: {system_prompt: Be brief}": "no prompt of its own",
		"name: a, parallel: []":                     "parallel needs at least one step",
		"name: a, parallel: plain":                  "parallel must be a list",
		"name: a, parallel: [plain]":                "a step must be a mapping",
		step + "agent: plain":                       `key "agent" is given twice`,
		step + "tool: ticket.lint":                  "this one has agent and tool",
		step + "params: {}":                         "params is for a tool step",
		step + "pattern: router":                    "when: chooses between them",
		step + "model: cheap":                       "under bindings: in models.yaml",
		step + "approval: requierd":                 `did you mean "required"?`,
		step + `input: " "`:                         "input is empty",
		step + "input: Hello, world":                `unknown key "world" in a step; inside { }, text with a comma needs quotes`,
		step + "input: [a]":                         "input must be text",

		step + "retry: 3":                                       "retry must be written like {max: 2",
		step + "retry: {max: -1}":                               "max must be a whole number from 0 to 100",
		step + "retry: {max: 1.5}":                              "max must be a whole number",
		step + "retry: {backoff_secs: 1}":                       "retry needs max",
		step + "retry: {max: 1, backoff: 1}":                    `did you mean "backoff_secs"?`,
		step + "budget: {max_cost_usd: 0}":                      "must be above zero",
		step + "budget: {max_cost_usd: 1e-12}":                  "must be above zero",
		step + "budget: {max_cost_usd: -1}":                     "must be US dollars",
		step + `budget: {max_cost_usd: "0,50"}`:                 "must be US dollars",
		step + "budget: {max_tokens: 0}":                        "max_tokens must be a whole number from 1",
		step + "budget: {max_seconds: 5m}":                      "with no unit",
		step + "budget: {max_seconds: .inf}":                    "must be a number of seconds",
		step + "on_error: contine":                              `did you mean "continue"?`,
		step + "on_error: fallback":                             "needs fallback: {agent: NAME}",
		step + "fallback: {agent: plain}":                       "fallback would never run",
		step + "on_error: fallback, fallback: plain":            "written like {agent: NAME}",
		step + "on_error: fallback, fallback: {agent: nobody}":  `there is no agent "nobody"`,
		step + "output_schema: {properties: {output: {}}}":      `cannot have a field named "output"`,
		step + "output_schema: {type: strng}":                   "not a valid JSON Schema",
		step + "output_schema: ./schema.json":                   "must be a JSON Schema",
		"name: a, tool: ticket.link":                            `did you mean "ticket.lint"?`,
		"name: a, tool: ticket.lint, input: x":                  "a tool takes params",
		"name: a, agent: plain, resources: [repo]":              "resources is for a tool step",
		"name: a, tool: ticket.lint, params: {ignored: []}":     `did you mean "ignore"?`,
		"name: a, tool: ticket.lint, params: {ignore: x}":       "ignore: got string, want array",
		"name: a, tool: ticket.lint, params: {ignore: [owner]}": `ignore[0]: got "owner"…did you mean "no_owner"?`,

		reading("${inptu}"):                  "${inptu}: unknown placeholder; did you mean ${input}?",
		reading("${step.sort.kind}"):         "did you mean ${steps.sort.kind}?",
		reading("${HOME} ${HOME}"):           "write $${ for a literal ${",
		reading("${}"):                       "unknown placeholder",
		reading("${input"):                   "${input: the placeholder is not closed",
		reading("${input.title}"):            "write ${input}",
		reading("${steps.sort}"):             "write ${steps.NAME.output}",
		reading("${steps.sort.output.kind}"): "write ${steps.sort.kind}",
		reading("${steps.srot.kind}"):        `there is no step "srot" before this one; did you mean "sort"?`,
		reading("${steps.sort.knd}"):         `has no field "knd"; did you mean "kind"?`,
		reading("${steps.sort.outptu}"):      `did you mean "output"?`,
		reading("${steps.sort.owner.taem}"):  `owner has no field "taem"; did you mean "team"?`,
		reading("${vars.kind.name}"):         `kind has no field "name"`,
		reading("${steps.free.kind}"):        "step free has no output_schema",
		reading("${steps.views.score}"):      "views is a group",
		reading("${steps.a.output}"):         "cannot read its own output",
		reading("${steps.last.output}"):      "last is a later step",
		reading("${vars.knid}"):              `did you mean "kind"?`,
		reading("${vars.score}"):             "only top-level steps set vars; write ${steps.inner.score}",
		reading("${ticket.titel}"):           `titel…did you mean "title"?`,
		reading("${ticket.key.id}"):          "ticket.key has no fields",

		`name: a, parallel: [{name: b, agent: plain}, {name: c, agent: plain, input: "${steps.b.output}"}]`: "b is in the same parallel group",
		step + `on_error: fallback, fallback: {agent: plain, input: "${steps.a.output}"}`:                   "cannot read its own output",

		step + "when: kind == defect":                        "when must be written like",
		when(`value: "${vars.kind}"`):                        "when needs exactly one of",
		when(`equals: defect`):                               "when needs value",
		when(`value: "${vars.kind}", equal: defect`):         `did you mean "equals"?`,
		when(`value: "${input}", equals: a, contains: b`):    "this one has equals and contains",
		when(`value: "${input}", equals: `):                  `write "" for empty text`,
		when(`value: "${input}", equals: [a, b]`):            "equals must be text",
		when(`value: steps.sort.kind, equals: defect`):       `write "${steps.sort.kind}"`,
		when(`value: "{{ vars.kind }}", equals: defect`):     `write "${vars.kind}"`,
		when(`value: "${steps.sort.kind}", equals: Defect`):  `is never "Defect"…did you mean "defect"?`,
		when(`value: "${vars.kind}", not_equals: featrue`):   `did you mean "feature"?`,
		when(`value: "${steps.sort.urgent}", equals: yes`):   "choose from: true, false",
		when(`value: "${steps.sort.knd}", equals: whatever`): `has no field "knd"`,
	} {
		t.Run(written, func(t *testing.T) {
			t.Parallel()
			expect(t, refusal(t, withPipeline(fmt.Sprintf(around, written)).load(t), "p", keyed), "pipelines/p.yaml:4: …"+want)
		})
	}
}

func TestWhatLooksWrongButIsNot(t *testing.T) {
	t.Parallel()
	expect(t, compile(t, withPipeline(`steps:
  - {name: sort, agent: sorter}
  - {name: again, agent: plain, output_schema: {properties: {kind: {enum: [chore]}}}}
  - {name: skipped, agent: plain, when: {value: "${vars.kind}", equals: ""}}
  - {name: earlier, agent: plain, when: {value: "${vars.kind}", equals: defect}}
  - {name: latest, agent: plain, when: {value: "${vars.kind}", equals: chore}}
  - {name: part, agent: plain, when: {value: "${vars.kind}", contains: def}}
  - {name: joined, agent: plain, when: {value: "${vars.kind}/${vars.urgent}", equals: defect/true}}
  - {name: open, agent: plain, output_schema: {type: object}, input: "$5 {{x}} ${ticket.fields.Story Points}"}
  - {name: any, agent: plain, input: "${steps.open.anything.at.all} ${vars.whatever}"}
`).load(t), "p", keyed).Notices)
}

func TestAllProblemsComeAtOnceInOrder(t *testing.T) {
	t.Parallel()
	workspace := withPipeline(`pattern: sequential
attach: [{agent: plain}]
steps:
  - name: a
    agent: broken
  - name: b
    agent: missing
    input: |
      ${steps.a.unknowable} is no false alarm,

      but ${nonsense} is wrong.
  - name: c
    agent: plain
    input: >
      ${steps.b.unknowable}
      ${ticket.owner}
`)
	workspace["agents/broken.yaml"] = "system_promt: Hello\ntools: [ticket.lnit]\nentrypoint: maybe"
	expect(t, refusal(t, workspace.load(t), "p", env()),
		`agents/broken.yaml:1: unknown key "system_promt" in an agent; did you mean "system_prompt"?`,
		`agents/broken.yaml:2: there is no tool "ticket.lnit"`,
		"agents/broken.yaml:3: entrypoint must be true or false",
		`pipelines/p.yaml:1: unknown key "pattern"…steps run in order`,
		`pipelines/p.yaml:2: a hook needs timing`,
		`pipelines/p.yaml:7: there is no agent "missing"`,
		"pipelines/p.yaml:11: ${nonsense}",
		"pipelines/p.yaml:16: ${ticket.owner}",
		"no model is chosen")
}

func TestABrokenFileStopsOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	workspace := withPipeline("steps: [{name: a, agent: plain}]")
	workspace["agents/broken.yaml"] = "system_prompt: [unclosed"
	workspace["pipelines/uses-broken.yaml"] = "steps: [{name: a, agent: broken}]"
	workspace["pipelines/empty.yaml"] = "# nothing yet\n"
	ws := workspace.load(t)
	compile(t, ws, "p", keyed)

	report := plan.Validate(ws, env())
	expect(t, report.Problems, "agents/broken.yaml:1: not valid YAML", "pipelines/empty.yaml:1: a pipeline needs steps")
	expect(t, report.Notices, "no model is chosen")
	equal(t, "counts", []int{report.Pipelines, report.Agents}, []int{7, 13})

	var broken []string
	for _, info := range plan.Pipelines(ws) {
		if info.Error != "" {
			broken = append(broken, info.Name+": "+info.Error)
		}
	}
	expect(t, broken, "empty: pipelines/empty.yaml:1", "uses-broken: agents/broken.yaml:1")
}

func TestTheLimitOnSteps(t *testing.T) {
	t.Parallel()
	groupOf := func(members int) files {
		var pipeline strings.Builder
		pipeline.WriteString("steps:\n- name: group\n  parallel:\n")
		for i := range members {
			fmt.Fprintf(&pipeline, "  - {name: s%d, agent: plain}\n", i)
		}
		return withPipeline(pipeline.String())
	}
	compile(t, groupOf(protocol.MaxSteps-1).load(t), "p", keyed)
	expect(t, refusal(t, groupOf(protocol.MaxSteps+50).load(t), "p", keyed), "pipelines/p.yaml:203: the pipeline is over the limit of 200 steps")
}
