package plan_test

import (
	"maps"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func TestFilesThatAServerWouldNotUseAreReported(t *testing.T) {
	t.Parallel()
	const models = "default: small\nmodels:\n  small: {provider: ollama, id: tiny}\n"
	const tools = "commands:\n  notify: {run: [./notify]}\n"
	shared := files{
		"pipelines/p.yaml": "steps:\n- {name: a, agent: writer}", "agents/writer.yaml": "system_prompt: ./writer.md\ntools: [notify]",
		"agents/writer.md": "Write.", "models.yaml": models, "tools.yaml": tools, "knowledge/terms.md": "A sprint is two weeks.",
	}
	with := func(changes files) files {
		all := maps.Clone(shared)
		maps.Copy(all, changes)
		return all
	}
	server := shared.load(t)
	for name, c := range map[string]struct {
		ours          files
		target, model string
		want          []string
	}{
		"nothing here":       {target: "p"},
		"the same files":     {target: "p", ours: shared},
		"another layout":     {target: "p", ours: with(files{"pipelines/p.yaml": "# Ours.\r\nsteps: [{name: a, agent: 'writer'}]\r\n"})},
		"an unused agent":    {target: "p", ours: with(files{"agents/other.yaml": "["})},
		"unused entries":     {target: "p", ours: with(files{"models.yaml": models + "  big: {provider: ollama, id: huge}", "tools.yaml": tools + "  page: {run: [./page]}"})},
		"a default replaced": {target: "p", model: "small", ours: files{"models.yaml": "default: ollama/other"}},

		"a built-in's agent":  {target: "sprint-scan", ours: files{"agents/readiness-judge.yaml": "system_prompt: Be strict."}, want: []string{"agents/readiness-judge.yaml: the server does not have"}},
		"a new pipeline":      {target: "q", ours: files{"pipelines/q.yaml": "steps: [{name: a, agent: writer}]"}, want: []string{"pipelines/q.yaml: the server does not have"}},
		"a plugin":            {target: "@kit/x", ours: files{"plugins/kit/agents/x.yaml": "system_prompt: X."}, want: []string{"plugins/kit/agents/x.yaml"}},
		"a prompt file":       {target: "p", ours: with(files{"agents/writer.md": "Write less."}), want: []string{"agents/writer.md: the server's differs"}},
		"a broken agent":      {target: "p", ours: files{"agents/writer.yaml": "["}, want: []string{"agents/writer.yaml: the server's differs"}},
		"a tool":              {target: "p", ours: files{"tools.yaml": "commands: {notify: {run: [./notify], approval: required}}"}, want: []string{"tools.yaml: …differs in tool notify"}},
		"a broken tools file": {target: "p", ours: files{"tools.yaml": "["}, want: []string{"tools.yaml: the server's differs"}},
		"a default":           {target: "p", ours: files{"models.yaml": "default: ollama/other"}, want: []string{"models.yaml: …the default model"}},
		"a binding":           {target: "p", ours: files{"models.yaml": "bindings: {writer: ollama/other}"}, want: []string{"models.yaml: …the model of writer"}},
		"a provider":          {target: "p", ours: files{"models.yaml": "providers: {ollama: {base_url: 'http://127.0.0.1:9/v1'}}"}, want: []string{"models.yaml: …provider ollama"}},
		"guidance": {
			target: "p", ours: files{"knowledge/terms.md": "A sprint is a week.", "skills/sql/SKILL.md": "---\ntriggers: [sql]\n---\nAdd an index."},
			want: []string{"knowledge/terms.md: the server's differs", "skills/sql/SKILL.md"},
		},
		"any run": {ours: with(files{"agents/other.yaml": "system_prompt: Other."}), want: []string{"agents/other.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, options := plan.Target{Name: c.target}, env()
			options.Model = c.model
			ours, servers := plan.Definitions(c.ours.load(t), target, options), plan.Definitions(server, target, options)
			expect(t, plan.Unshared(ours, servers, c.target != ""), c.want...)
		})
	}
}

func TestAPersonalFileIsComparedByWhatItDefines(t *testing.T) {
	t.Parallel()
	sum := func(ws *config.Workspace) protocol.Definitions {
		return plan.Definitions(ws, plan.Target{Agent: "mine"}, env())
	}
	agent := files{"agents/mine.yaml": "system_prompt: Mine."}
	ours := sum(config.Load(t.TempDir(), agent.write(t)))
	expect(t, plan.Unshared(ours, sum(agent.load(t)), true))
	expect(t, plan.Unshared(ours, sum(files{}.load(t)), true), "@personal/agents/mine.yaml")
}

func TestOnlyAnotherRepositoryDiffers(t *testing.T) {
	t.Parallel()
	sum := func(dir string) protocol.Definitions {
		return plan.Definitions(config.Load(dir), plan.Target{Name: "code-review"}, env())
	}
	repository := files{".git/HEAD": "", "service/main.go": ""}.write(t)
	server, elsewhere := sum(repository), sum(repository)
	elsewhere.Repository.Machine = "another"
	equal(t, "code-review reads it", plan.ReadsRepository(server), true)
	equal(t, "sprint-scan reads it", plan.ReadsRepository(plan.Definitions(config.Load(repository), plan.Target{Name: "sprint-scan"}, env())), false)
	equal(t, "a subfolder", plan.InOtherRepository(sum(repository+"/service"), server), false)
	equal(t, "another clone", plan.InOtherRepository(sum(files{".git/HEAD": ""}.write(t)), server), true)
	equal(t, "the same path on another machine", plan.InOtherRepository(server, elsewhere), true)
}
