package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

const someTools = `resources:
  out: {path: build/out, writable: true}
  docs: {path: ../docs}
commands:
  open_prs: {run: [./bin/open-prs], effect: read}
  notify:
    run: [./bin/notify]
    timeout: 90
    env: [CHAT_TOKEN]
    params:
      type: object
      properties:
        channel: {type: string, enum: [ops, dev]}
        ids: {type: array, items: {type: integer}}
        to: {anyOf: [{type: integer}, {type: object, properties: {id: {type: integer}}}]}
      required: [channel]
mcp:
  wiki: {url: "https://wiki.example.com/mcp", headers: {Authorization: "Bearer ${WIKI_TOKEN}"}}
pipelines:
  digest:
    steps:
      - {name: list, tool: open_prs, params: {status: $input.status}}
      - {name: post, tool: notify, params: {ids: $prev, channel: $input.channel}}
  history: {steps: [{name: log, tool: git.log}]}
`

// elsewhere leaves programs, folders and variables to the workers.
var elsewhere = plan.Options{KeysElsewhere: true, Getenv: env("ANTHROPIC_API_KEY", "k", "CHAT_TOKEN", "its-value").Getenv}

func withTools(agent string) files {
	return files{"tools.yaml": someTools, "agents/a.yaml": "system_prompt: Act.\n" + agent}
}

func TestGrants(t *testing.T) {
	t.Parallel()
	for agent, want := range map[string]string{
		"":                                     " in ",
		"tools: notify":                        "notify in ",
		"tools: [files.*]":                     "files.list files.read files.search in repo",
		"tools: [history, wiki.get_*, wiki.a]": "history wiki.a wiki.get_* in repo",
		"tools: [files.*, files.read]\nresources: [out, docs]": "files.edit files.list files.read files.search files.write in out docs",
	} {
		got := compile(t, withTools(agent).load(t), "a", elsewhere).Snapshot.Agents["a"]
		equal(t, agent, strings.Join(got.Grant.Tools, " ")+" in "+strings.Join(got.Grant.Resources, " "), want)
		equal(t, "max_tool_calls", got.MaxToolCalls, 20)
	}
	for agent, want := range map[string]string{
		"tools: [notfy]":       `a.yaml:2: there is no tool "notfy"; did you mean "notify"?`,
		"tools: [wikki.*]":     `did you mean "wiki.*"?`,
		"tools: [wiki]":        "wiki is an MCP server; write wiki.TOOL",
		`tools: ["*"]`:         "cannot be a pattern",
		"tools: [files.write]": "files.write needs a writable resource",
		"resources: [doc]":     `no resource "doc" in tools.yaml; did you mean "docs"?`,
	} {
		expect(t, refusal(t, withTools(agent).load(t), "a", elsewhere), want)
	}
}

func TestTheToolboxHoldsOnlyWhatThePlanReaches(t *testing.T) {
	t.Parallel()
	snapshot := compile(t, withTools("tools: [digest]").load(t), "a", elsewhere).Snapshot
	box := snapshot.Toolbox
	equal(t, "commands", slices.Sorted(maps.Keys(box.Commands)), []string{"notify", "open_prs"})
	equal(t, "the rest", []int{len(box.Pipelines), len(box.Servers), len(box.Resources)}, []int{1, 0, 0})
	equal(t, "notify", box.Commands["notify"].ToolPolicy, protocol.ToolPolicy{Effect: protocol.EffectWrite, Timeout: 90 * time.Second})
	equal(t, "open_prs", box.Commands["open_prs"].ToolPolicy, protocol.ToolPolicy{Effect: protocol.EffectRead, Timeout: time.Minute})
	equal(t, "inferred parameters", string(box.Pipelines["digest"].Parameters),
		`{"type":"object","properties":{"channel":{"type":"string","enum":["ops","dev"]},"status":{}},"required":["channel","status"]}`)
	if stored, err := json.Marshal(snapshot); err != nil || strings.Contains(string(stored), "its-value") {
		t.Errorf("the snapshot holds a variable's value, or cannot be stored: %v", err)
	}
}

func TestResourcesAndThePersonalFile(t *testing.T) {
	t.Parallel()
	top, err := filepath.EvalSymlinks(files{
		"project/.git":                "gitdir: elsewhere",
		"project/fleet/tools.yaml":    "resources: {repo: {writable: true}, docs: {path: ../docs}}\ncommands: {mine: {run: [own]}}",
		"project/fleet/agents/a.yaml": "system_prompt: Act.\ntools: [mine, extra]\nresources: [repo, docs, notes]",
		"home/tools.yml":              "resources: {docs: {path: x}, notes: {path: notes}}\nmcp: {mine: {command: x}}\ncommands: {extra: {run: x}}",
	}.write(t))
	if err != nil {
		t.Fatal(err)
	}
	in := func(path string) string { return filepath.Join(top, path) }
	box := compile(t, config.Load(in("project/fleet"), in("home")), "a", elsewhere).Snapshot.Toolbox
	equal(t, "resources", box.Resources, map[string]protocol.Resource{
		"repo": {Path: in("project"), Writable: true}, "docs": {Path: in("project/docs")}, "notes": {Path: in("home/notes")},
	})
	equal(t, "folders", []string{box.Commands["mine"].Program.Dir, box.Commands["extra"].Program.Dir}, []string{in("project/fleet"), in("home")})
}

func TestToolSteps(t *testing.T) {
	t.Parallel()
	workspace := withTools("")
	workspace["pipelines/p.yaml"] = `steps:
  - {name: prs, tool: open_prs, params: {text: "$${input}", none: null}}
  - name: group
    approval: required
    parallel:
      - {name: post, tool: notify, params: {channel: "${steps.prs.room}", ids: [1, "${vars.id}"], to: {id: "${vars.id}"}}}
      - {name: think, agent: a}
  - {name: log, tool: history}
  - {name: page, tool: wiki.get, params: {id: "${steps.log.commits}"}, output_schema: {type: object, properties: {title: {}}}}
`
	steps := compile(t, workspace.load(t), "p", elsewhere).Snapshot.Plan.Steps
	group := steps[1].Members
	equal(t, "literal params", string(steps[0].Params.Literal), `{"text":"${input}","none":null}`)
	equal(t, "a deep placeholder", group[0].Params.Object["to"].Object["id"].Text, protocol.Template{{Source: "vars", Path: []string{"id"}}})
	equal(t, "approvals", []bool{steps[0].Approval, steps[1].Approval, group[0].Approval, group[1].Approval}, []bool{false, false, true, true})
	equal(t, "resources", [][]string{steps[0].Resources, steps[2].Resources}, [][]string{nil, {"repo"}})
	equal(t, "schema", string(steps[3].Schema), `{"type":"object","properties":{"title":{}}}`)

	for step, want := range map[string]string{
		"tool: notify":                                                      "missing property 'channel'",
		"tool: notify, params: {chanel: ops}":                               `notify has no parameter "chanel"; did you mean "channel"?`,
		"tool: notify, params: {channel: opz}":                              `got "opz"…did you mean "ops"?`,
		"tool: notify, params: {channel: '${input}', ids: ['${input}', x]}": "ids[1]: got string, want integer",
		"tool: notify, params: {channel: '${nonsense}'}":                    "unknown placeholder",
		"tool: digest, params: {channel: ops}":                              "missing property 'status'",
		"tool: wiki.*":                                                      "its whole name",
		"tool: files.write, params: {path: a, content: b}":                  "needs a writable resource",
		"agent: a, input: '${steps.log.comits}'":                            `did you mean "commits"?`,
	} {
		workspace["pipelines/p.yaml"] = "steps:\n  - {name: log, tool: history}\n  - {name: s, " + step + "}"
		expect(t, refusal(t, workspace.load(t), "p", elsewhere), "p.yaml:3: …"+want)
	}
}

func TestAShellCommandsPlaceholdersBecomeVariables(t *testing.T) {
	t.Parallel()
	workspace := files{
		"tools.yaml":       "pipelines: {count: {steps: [{tool: shell.run, params: {command: 'grep -c $input.word list'}}]}}",
		"pipelines/p.yaml": "steps:\n  - {name: a, tool: shell.run, params: {command: \"echo '${input}'\", env: {N: 1}}}\n  - {name: b, tool: count, params: {word: x}}",
	}
	snapshot := compile(t, workspace.load(t), "p", elsewhere).Snapshot
	for want, params := range map[string]*protocol.Value{
		`{"command":"echo ''\"${AGENTFLEET_VALUE_1}\"''","env":{"AGENTFLEET_VALUE_1":"value","N":1}}`: snapshot.Plan.Steps[0].Params,
		`{"command":"grep -c \"${AGENTFLEET_VALUE_1}\" list","env":{"AGENTFLEET_VALUE_1":"value"}}`:   snapshot.Toolbox.Pipelines["count"].Steps[0].Params,
	} {
		filled, _ := params.Fill(func(protocol.Template) (json.RawMessage, error) { return json.RawMessage(`"value"`), nil })
		equal(t, "params", string(filled), want)
		equal(t, "the worker's check", protocol.CheckShellParams("shell.run", params), nil)
	}

	for params, want := range map[string]string{
		"{command: '${input}'}":                                  `cannot be the command…env: {VALUE: "${input}"}`,
		"{command: 'sh -c \"ls ${ticket.key}\"'}":                `sh could run a placeholder's value as code…"${ticket.key}"`,
		"{command: ls, env: '${input}'}":                         "all of params or of env",
		"{command: ls, env: {A B: 1}}":                           `"A B" does not match`,
		"{command: 'ls ${input}', env: {AGENTFLEET_VALUE_1: 1}}": "is taken",
	} {
		workspace["pipelines/p.yaml"] = "steps:\n  - {name: s, tool: shell.run, params: " + params + "}"
		expect(t, refusal(t, workspace.load(t), "p", elsewhere), "p.yaml:2: …"+want)
	}
	workspace["pipelines/p.yaml"] = "steps: [{name: s, tool: any, params: {command: ls}}]"
	workspace["tools.yaml"] = "pipelines: {any: {steps: [{tool: shell.run, params: $input}]}}"
	expect(t, refusal(t, workspace.load(t), "p", elsewhere), `tools.yaml:1: …all of params…{VALUE: "$input"}`)
}

func TestOneSlipInToolsYAMLGivesOneMessage(t *testing.T) {
	t.Parallel()
	command := func(rest string) string { return "commands: {c: {run: [x], " + rest + "}}" }
	server := func(rest string) string { return "mcp: {s: {" + rest + "}}" }
	steps := func(steps string) string { return "pipelines: {p: {steps: [" + steps + "]}}" }
	const site, log, key = "url: 'https://example.com', ", "{name: a, tool: git.log}, ", "sk-live-123"
	for text, want := range map[string]string{
		"comands: {}":                                `did you mean "commands"?`,
		"resources: {r: ../x}":                       "written like {path: ../service}",
		"resources: {r: {writable: true}}":           `resource "r" needs path`,
		"resources: {r: {path: ~/x}}":                "no ~ or variables",
		"builtins: {shel.run: {approval: required}}": `did you mean "shell.run"?`,
		"commands: {a.b: {run: x}}":                  "cannot be a tool's name",
		"commands: {finish: {run: x}}":               "taken by the built-in tools",
		"commands: {c: {run: 'x --flag'}}":           "no shell splits it",
		"commands: {c: {run: []}}":                   "must start with a program",
		"commands: {c: }":                            `command "c" needs run`,
		"{commands: {c: {run: x}}, mcp: {c: {}}}":    "also given on line 1",
		command("effect: raed"):                      `did you mean "read"?`,
		command("approval: true"):                    `approval cannot be "true"`,
		command("timeout: soon"):                     "like 30s",
		command("params: {channel: string}"):         "params is a JSON Schema with type: object",
		command("env: {TOKEN: " + key + "}"):         "values never go in a file",
		command("env: [" + key + "]"):                "looks like a key itself",
		command("env: [OPENAI_API_KEY]"):             "a model provider's key",
		command("env: [gateway_key]"):                "a model provider's key",
		command("env: [AGENTFLEET_REDIS_URL]"):       "agentfleet's own settings",
		"mcp: {git: {command: x}}":                   "taken by the built-in tools",
		server(""):                                   "needs command or url",
		server(site + "command: x"):                  "keep one",
		server("command: x, args: [y]"):              "arguments follow the program",
		server("command: x, tools: [a]"):             "written like {search: {effect: read}}",

		server("url: 'https://example.com:/mcp'"):                     "url needs a port",
		server("url: 'https://example.com?api_key=" + key + "'"):      "cannot hold credentials",
		server(site + "headers: {Authorization: Bearer " + key + "}"): "would be stored with each run",
		server(site + "headers: {X-Team: $TEAM}"):                     "write a variable as ${NAME}",
		server(site + "headers: {X-Key: '${AGENTFLEET_TOKEN}'}"):      "agentfleet's own settings",

		steps(""):                            "from 1 to 200 steps",
		steps("{tool: p}"):                   "p uses p",
		steps("{name: a}"):                   "a tool, a transform or both",
		steps("{name: a, transform: first}"): "the first step needs a tool",
		steps("{name: a, tool: git.log, params: {limit: $prev}}"):            "the first step has none before it",
		steps("{name: a, tool: git.log, params: {limit: $inptu.n}}"):         "unknown reference",
		steps("{name: a, tool: git.log, params: {limit: '${input.n}'}}"):     "with no braces",
		steps("{name: a, tool: git.log, params: {limit: 0}}"):                "limit: minimum",
		steps("{name: a, tool: git.log, params: [x]}"):                       "params must be a mapping",
		steps(log + "{name: a, transform: first}"):                           "duplicate step name",
		steps(log + "{name: b, transform: frist}"):                           `did you mean "first"?`,
		steps(log + "{name: b, transform: {jq: '.['}}"):                      "the jq expression cannot be used",
		steps(log + "{name: b, tool: git.log, params: {path: $prev}}"):       `did you mean "paths"?`,
		steps(log + "{name: b, tool: git.log, params: {limit: $prev.size}}"): `output has no field "size"`,

		"pipelines: {p: {steps: [{name: a, tool: q}]}, q: {steps: [{name: a, tool: p}]}}": "p uses q uses p",

		"pipelines: {p: {params: {type: object, properties: {n: {}}}, steps: [{name: a, tool: git.log, params: {limit: $input.m}}]}}": `params have no field "m"`,
	} {
		problems := plan.Validate(files{
			"tools.yaml": text, "models.yaml": "providers: {g: {kind: openai, api_key_env: GATEWAY_KEY}}",
		}.load(t), keyed).Problems
		expect(t, problems, "tools.yaml:1: …"+want)
		if strings.Contains(problems.Error(), key) {
			t.Errorf("a secret is repeated in: %v", problems)
		}
	}
}

func TestABrokenToolStopsOnlyWhatMayNeedIt(t *testing.T) {
	t.Parallel()
	workspace := withTools("tools: [git.log]")
	workspace["agents/plain.yaml"] = "system_prompt: Answer."
	workspace["tools.yaml"] = "commands: {c: {rnu: x}}"
	compile(t, workspace.load(t), "a", keyed)

	workspace["tools.yaml"] = "builtins: {git.log: {approval: required}"
	compile(t, workspace.load(t), "plain", keyed)
	expect(t, refusal(t, workspace.load(t), "a", keyed), "tools.yaml:1: not valid YAML")
}

func TestWhatThisMachineLacksIsFoundBeforeTheRun(t *testing.T) {
	t.Parallel()
	ws := withTools("tools: [notify, wiki.*]\nresources: [out]").load(t)
	folder, header := "tools.yaml:2: the resource out is not a folder", "tools.yaml:18: wiki: the variable WIKI_TOKEN is not set"
	expect(t, refusal(t, ws, "a", keyed), folder, "tools.yaml:6: notify: the program ./bin/notify is missing", "CHAT_TOKEN is not set", header)
	expect(t, refusal(t, ws, "a", plan.Options{DryRun: true, Getenv: keyed.Getenv}), folder, header)

	report := plan.Validate(ws, keyed)
	expect(t, report.Problems)
	expect(t, report.Notices, folder, "resource docs", "./bin/open-prs", "./bin/notify", "CHAT_TOKEN", header)
}

// Each level uses the one below twice, so following every step would never end.
func TestAnApprovalIsSeenThroughManyToolPipelines(t *testing.T) {
	t.Parallel()
	for approval, want := range map[string]bool{"required": true, "none": false} {
		var tools strings.Builder
		fmt.Fprintf(&tools, "builtins: {git.log: {approval: %s}}\npipelines:\n  t0: {steps: [{tool: git.log}]}\n", approval)
		for level := range 60 {
			fmt.Fprintf(&tools, "  t%d: {steps: [{tool: t%d}, {tool: t%[2]d}]}\n", level+1, level)
		}
		detail, err := plan.Describe(files{"tools.yaml": tools.String(), "pipelines/p.yaml": "steps: [{tool: t60}]"}.load(t), "p", keyed)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, approval, detail.Steps[0].Approval, want)
	}
}
