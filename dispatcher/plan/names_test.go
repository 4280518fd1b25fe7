package plan_test

import (
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
)

func layered(t *testing.T) *config.Workspace {
	t.Helper()
	workspace := files{
		"agents/assistant.yaml":          "system_prompt: local",
		"agents/file-name.yml":           "{name: given-name, system_prompt: named}",
		"agents/both.yaml":               "system_prompt: agent",
		"pipelines/both.yaml":            "steps: [{name: a, agent: shared}]",
		"plugins/one/agents/shared.yaml": "system_prompt: one",
		"plugins/two/agents/shared.yaml": "system_prompt: two",
		"plugins/two/agents/only.yaml":   "system_prompt: only",
		"plugins/two/agents/mine.yaml":   "system_prompt: plugin",
		"plugins/two/agents/both.yaml":   "system_prompt: plugin",
		"plugins/two/pipelines/own.yaml": "steps: [{name: a, agent: shared}, {name: b, agent: mine}, {name: c, agent: both}]",
	}
	personal := files{
		"agents/assistant.yaml":          "system_prompt: personal",
		"agents/mine.yaml":               "system_prompt: personal",
		"plugins/one/agents/hidden.yaml": "system_prompt: the workspace has a plugin of this name",
		"plugins/own/agents/extra.yaml":  "system_prompt: extra",
	}
	return config.Load(workspace.write(t), personal.write(t))
}

func TestNamesResolveLayerByLayer(t *testing.T) {
	t.Parallel()
	ws := layered(t)
	for name, want := range map[string]string{
		"assistant": "local", "@local/assistant": "local", "@personal/assistant": "personal", "@builtin/assistant": "You help",
		"given-name": "named", "mine": "personal", "@two/mine": "plugin", "only": "only", "@one/shared": "one", "extra": "extra",
	} {
		snapshot := compile(t, ws, name, keyed).Snapshot
		expect(t, []string{snapshot.Agents[snapshot.Plan.Steps[0].Agent].SystemPrompt}, want)
	}
}

func TestAPluginsPipelineFindsItsOwnAgents(t *testing.T) {
	t.Parallel()
	compiled := compile(t, layered(t), "own", keyed)
	steps := compiled.Snapshot.Plan.Steps
	equal(t, "agents", []string{steps[0].Agent, steps[1].Agent, steps[2].Agent}, []string{"@two/shared", "@two/mine", "both"})
	expect(t, compiled.Notices, "plugins/two/pipelines/own.yaml:1: agents/both.yaml runs in place of the plugin's own @two/both")
}

func TestUnknownNames(t *testing.T) {
	t.Parallel()
	ws := layered(t)
	for target, want := range map[plan.Target]string{
		{Name: "shared"}:              `agent "shared" is in more than one plugin; write @one/shared or @two/shared`,
		{Name: "both"}:                `pipelines/both.yaml:1: agent "shared" is in more than one plugin`,
		{Name: "sprint-scna"}:         `there is no pipeline or agent "sprint-scna"; did you mean "sprint-scan"?`,
		{Name: "file-name"}:           `did you mean "given-name", which agents/file-name.yml defines?`,
		{Name: "pipelines/both.yaml"}: `did you mean "both"`,
		{Name: "hidden"}:              `there is no pipeline or agent "hidden"`,
		{Agent: "@tow/only"}:          `did you mean "@two/only"?`,
		{Agent: "two/only"}:           `did you mean "@two/only"?`,
		{Agent: "../../etc/passwd"}:   "there is no agent",
		{Agent: "sprint-scan"}:        "is a pipeline, not an agent",
		{Pipeline: "assistant"}:       "is an agent, not a pipeline",
		{}:                            "there is no pipeline or agent",
	} {
		_, err := plan.Compile(ws, target, keyed)
		if err == nil {
			t.Fatalf("%+v compiled", target)
		}
		expect(t, []string{err.Error()}, want)
	}
}

func TestListsGiveTheShortestNameThatWorks(t *testing.T) {
	t.Parallel()
	var listed []string
	for _, agent := range plan.Agents(layered(t), keyed)[:8] {
		listed = append(listed, agent.Name+" "+string(agent.Source)+" "+agent.File+" "+agent.Model+agent.Error)
	}
	const model = " anthropic/claude-sonnet-5-6"
	equal(t, "agents", listed, []string{
		"@builtin/assistant builtin @builtin/agents/assistant.yaml" + model,
		"@one/shared plugin plugins/one/agents/shared.yaml" + model,
		"@personal/assistant personal @personal/agents/assistant.yaml" + model,
		"@two/both plugin plugins/two/agents/both.yaml" + model,
		"@two/mine plugin plugins/two/agents/mine.yaml" + model,
		"@two/shared plugin plugins/two/agents/shared.yaml" + model,
		"assistant local agents/assistant.yaml" + model,
		"both local agents/both.yaml" + model,
	})
}

func TestABuiltinPipelineUsesALocalAgent(t *testing.T) {
	t.Parallel()
	ws := files{"agents/review-arbiter.yaml": "system_prompt: Ours."}.load(t)
	equal(t, "prompt", compile(t, ws, "code-review", keyed).Snapshot.Agents["review-arbiter"].SystemPrompt, "Ours.")
}

func TestABrokenFileStillShadows(t *testing.T) {
	t.Parallel()
	ws := files{"pipelines/ours.yaml": "name: sprint-scan\nsteps: [", "pipelines/code-review.yaml": "\tsteps:"}.load(t)
	expect(t, refusal(t, ws, "sprint-scan", keyed), "pipelines/ours.yaml:2: not valid YAML")
	expect(t, refusal(t, ws, "code-review", keyed), "pipelines/code-review.yaml:1: …indent with spaces")
}
