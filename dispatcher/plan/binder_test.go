package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
)

func withModels(t *testing.T, text string) *config.Workspace {
	t.Helper()
	return files{"models.yaml": text}.load(t)
}

func TestTheDefaultModel(t *testing.T) {
	t.Parallel()
	both := env("ANTHROPIC_API_KEY", "a", "OPENAI_API_KEY", "o")
	overridden := both
	overridden.Model = "ollama/hf.co/org/model:8b"
	for _, c := range []struct {
		models string
		opts   plan.Options
		want   string
	}{
		{"", both, "anthropic/claude-sonnet-5-6"},
		{"", env("OPENAI_API_KEY", "o", "ANTHROPIC_API_KEY", " "), "openai/gpt-6.2-sol"},
		{"providers: {openai: {api_key_env: TEAM_KEY}}", env("TEAM_KEY", "o"), "openai/gpt-6.2-sol"},
		{"default: openai/gpt-6-luna", both, "openai/gpt-6-luna"},
		{"default: openai/gpt-6-luna", overridden, "ollama/hf.co/org/model:8b"},
		{"default: ollama/small", env(), "ollama/small"},
		{"bindings: {assistant: ollama/small}", env(), "ollama/small"},
		{"bindings: {assistant: ollama/small}", overridden, "ollama/small"},
		{`bindings: {assistant: ollama/bare, "@builtin/assistant": ollama/exact}`, env(), "ollama/exact"},
	} {
		equal(t, c.models, compile(t, withModels(t, c.models), "assistant", c.opts).Snapshot.Agents["assistant"].Model.Name(), c.want)
	}
}

func TestAnOverrideThatChangesNothingSaysSo(t *testing.T) {
	t.Parallel()
	ws, opts := withModels(t, "bindings: {assistant: ollama/small}"), env()
	opts.Model = "openai/gpt-6-luna"
	expect(t, compile(t, ws, "assistant", opts).Notices, "--model has no effect here")
	opts.Model = "gpt-6-luna"
	expect(t, refusal(t, ws, "assistant", opts), `did you mean "openai/gpt-6-luna"?`)
}

func TestWithNoKey(t *testing.T) {
	t.Parallel()
	empty, chosen := files{}.load(t), withModels(t, "default: openai/gpt-6-luna")
	dry, elsewhere := env(), env()
	dry.DryRun, elsewhere.KeysElsewhere = true, true

	expect(t, refusal(t, empty, "code-review", env()), "ANTHROPIC_API_KEY or OPENAI_API_KEY…--model ollama/…--dry-run")
	expect(t, refusal(t, empty, "code-review", elsewhere), "set default: in models.yaml")
	expect(t, compile(t, empty, "sprint-scan", dry).Notices, "this dry run assumes anthropic/claude-sonnet-5-6")

	expect(t, refusal(t, chosen, "code-review", keyed), "OPENAI_API_KEY is not set")
	expect(t, compile(t, chosen, "sprint-scan", dry).Notices)
	expect(t, compile(t, chosen, "sprint-scan", elsewhere).Notices)
	report := plan.Validate(chosen, env())
	expect(t, report.Problems)
	expect(t, report.Notices, "OPENAI_API_KEY is not set")
}

func TestWithoutAHeadersVariableOrTheKeysCommand(t *testing.T) {
	t.Parallel()
	ws := withModels(t, `providers: {anthropic: {api_key_command: [./get-key], headers: {X-Proxy: "${PROXY}"}}}`)
	dry, elsewhere := env(), env()
	dry.DryRun, elsewhere.KeysElsewhere = true, true
	expect(t, refusal(t, ws, "assistant", env()), "PROXY is not set…for a header", "./get-key is missing…models.yaml")
	expect(t, compile(t, ws, "assistant", dry).Notices)
	expect(t, compile(t, ws, "assistant", elsewhere).Notices)
	expect(t, plan.Validate(ws, env()).Problems)
}

func TestAProviderAtAnotherAddressGetsNoKeyAndASnapshotHasNone(t *testing.T) {
	t.Parallel()
	moved := compile(t, withModels(t, "providers: {anthropic: {base_url: https://proxy.example.com}}"), "assistant", keyed)
	equal(t, "key variable", moved.Snapshot.Agents["assistant"].Model.Provider.KeyEnv, "")
	expect(t, moved.Notices, "models.yaml:1: …add api_key_env: ANTHROPIC_API_KEY")

	stored, err := json.Marshal(compile(t, files{}.load(t), "assistant", keyed))
	if err != nil || strings.Contains(string(stored), "test-key") || !strings.Contains(string(stored), "ANTHROPIC_API_KEY") {
		t.Errorf("stored %s, %v", stored, err)
	}
}

func TestModelsStopOnlyTheRunsThatUseThem(t *testing.T) {
	t.Parallel()
	ws := withModels(t, `models:
  unused: {provider: openai, id: unheard-of}
bindings:
  review-disputor: ollama/big
  assistant: missing
`)
	compile(t, ws, "sprint-scan", keyed)
	const stray = `models.yaml:4: this binding has no effect…did you mean "review-disputer"?`
	expect(t, refusal(t, ws, "code-review", keyed), stray)
	expect(t, refusal(t, ws, "assistant", keyed), `models.yaml:5: there is no model "missing"`)
	expect(t, plan.Validate(ws, keyed).Problems, "models.yaml:2: model openai/unheard-of has no price", stray, "models.yaml:5: ")
}

func TestABrokenModelsFileGivesNoFalseAlarms(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"defualt: ollama/small":                      `did you mean "default"?`,
		"{default: m, models: {m: {id: x}}}":         `model "m" needs provider`,
		"{default: m, models: {m: {provider: gw}}}":  `model "m" needs id`,
		`bindings: {assistant: ""}`:                  "assistant is empty",
		"bindings: {assistant: }":                    "needs a model",
		"bindings:\n  @builtin/assistant: ollama/x":  "put a name that starts with @ in quotes",
		"{default: gw/m, provider: {gw: {kind: x}}}": `did you mean "providers"?`,
	} {
		expect(t, refusal(t, withModels(t, text), "assistant", env()), "models.yaml:…"+want)
	}
}

func TestPersonalModelsAddWhatTheWorkspaceLacks(t *testing.T) {
	t.Parallel()
	ws := config.Load(
		files{"models.yml": "{models: {fast: {provider: ollama, id: team}}, bindings: {review-arbiter: deep}}"}.write(t),
		files{"models.yaml": `models: {fast: {provider: ollama, id: mine}, deep: {provider: ollama, id: big}}
default: fast
bindings: {review-disputer: ollama/other, "@builtin/review-arbiter": fast, from-another-workspace: fast}`}.write(t))
	agents := compile(t, ws, "code-review", env()).Snapshot.Agents
	equal(t, "models",
		[]string{agents["review-proposer"].Model.ID, agents["review-disputer"].Model.ID, agents["review-arbiter"].Model.ID},
		[]string{"team", "other", "big"})
	expect(t, plan.Validate(ws, env()).Problems)
}
