package config_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentfleet/config"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func agentNamed(t *testing.T, ws *config.Workspace, name string) *config.Agent {
	t.Helper()
	agent, err := ws.Agents.Find(name, config.Origin{})
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

func wantOneProblem(t *testing.T, problems config.Problems, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if len(problems) != 1 || !strings.Contains(problems.Error(), part) {
			t.Errorf("got:\n%v\nwant one problem with %q", problems, part)
		}
	}
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(string) string{
		"a.yaml": func(text string) string { return text },
		"a.yml":  func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"a.YML":  func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"a.YAML": func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return wide
		},
	} {
		agent := agentNamed(t, config.Load(folderOf(t, map[string]string{
			"agents/" + name: save("description: |\n  Één\n  two\nentrypoint: No\nsystem_prompt: ../prompts/a.md\nextra: 1\n"),
			"prompts/a.md":   save("Café\n${not} a template\n"),
		})), "a")
		if agent.Description != "Één\ntwo" || agent.SystemPrompt != "Café\n${not} a template" || agent.Entrypoint {
			t.Errorf("%s reads as %+v", name, agent)
		}
		wantOneProblem(t, agent.Problems, "agents/"+name+`:6: unknown key "extra"`)
	}
}

func TestAgentFilesThatAreRefused(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                                      "a.yaml:1: an agent needs system_prompt",
		"- a list":                              "an agent must be a mapping",
		"system_prompt: ./missing.md":           "./missing.md (agents/missing.md): it does not exist",
		"system_prompt: ./":                     "it is not a regular file",
		`system_prompt: .\blank.md`:             "system_prompt is empty",
		"system_prompt: ./huge.md":              "over the limit of 1 MiB",
		"system_prompt: caf\xe9":                "save it as UTF-8",
		"{system_prompt: x, name: a/b}":         `"a/b" cannot be a name`,
		"{system_prompt: x, max_iterations: 0}": "from 1 to 1000",
		"{system_prompt: x, max_tool_calls: 0}": "from 1 to 10000",
		"{system_prompt: x, tools: 'a, b'}":     "must be a list of names",
		"{system_prompt: x, model: cheap}":      "under bindings: in models.yaml",
		"{system_prompt: x, \"\\e[2J\": 1}":     `unknown key "\x1b[2J"`,
	} {
		content := map[string]string{"agents/a.yaml": text, "agents/blank.md": " \n"}
		if strings.Contains(text, "huge") {
			content["agents/huge.md"] = strings.Repeat("x", config.MaxFileBytes+1)
		}
		dir := folderOf(t, content)
		problems := agentNamed(t, config.Load(dir), "a").Problems
		wantOneProblem(t, problems, want)
		if strings.Contains(problems.Error(), dir) {
			t.Errorf("an absolute path in %v", problems)
		}
	}
}

func TestAPromptThatLooksLikeAFileNameIsNoticed(t *testing.T) {
	t.Parallel()
	agent := agentNamed(t, config.Load(folderOf(t, map[string]string{"agents/a.yaml": "system_prompt: prompts/a.md"})), "a")
	wantOneProblem(t, agent.Notices, "agents/a.yaml:1: ", "start with ./")
}

func TestAPluginReadsOnlyItsOwnFolder(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, map[string]string{
		"notes.md":                     "private",
		"plugins/p/prompts/own.md":     "Own.",
		"plugins/p/agents/own.yaml":    "system_prompt: ../prompts/own.md",
		"plugins/p/agents/climbs.yaml": "system_prompt: ../../../notes.md",
		"plugins/p/agents/linked.yaml": "system_prompt: ./link.md",
	})
	if err := os.Symlink("../../../notes.md", filepath.Join(dir, "plugins/p/agents/link.md")); err != nil {
		t.Fatal(err)
	}
	ws := config.Load(dir)
	if own := agentNamed(t, ws, "own"); own.SystemPrompt != "Own." {
		t.Errorf("its own prompt reads as %+v", own)
	}
	wantOneProblem(t, agentNamed(t, ws, "climbs").Problems, "must be inside the plugin's folder")
	wantOneProblem(t, agentNamed(t, ws, "linked").Problems, "cannot read the prompt file")
}

func TestTwoFilesWithOneName(t *testing.T) {
	t.Parallel()
	ws := config.Load(folderOf(t, map[string]string{
		"agents/a.yaml": "system_prompt: x", "agents/a.yml": "system_prompt: y", "models.yaml": "", "models.yml": "",
	}))
	wantOneProblem(t, agentNamed(t, ws, "a").Problems, "agents/a.yml: the name a is also given by agents/a.yaml")
	wantOneProblem(t, ws.Models.Problems, "models.yaml: models.yml is there too")
}

func TestPersonalTriggersAreNoticedHoweverTheyAreSpelled(t *testing.T) {
	t.Parallel()
	triggers := map[string]string{"Triggers.yml": ""}
	wantOneProblem(t, config.Load(folderOf(t, triggers), folderOf(t, triggers)).Notices, "@personal/Triggers.yml: triggers are read only from")
}

func TestWhatIsNoDefinitionIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, map[string]string{
		"agents/._a.yaml": "\x00", "agents/a.yaml~": "]", "agents/notes.md": "]", "pipelines": "a file", "plugins/README.md": "",
	})
	builtin := len(config.Load().Agents.All())
	for _, personal := range []string{"", dir, filepath.Join(dir, "missing")} {
		ws := config.Load(dir, personal)
		if len(ws.Agents.All()) != builtin || ws.Agents.Problems() != nil || ws.Pipelines.Problems() != nil {
			t.Errorf("with %q: %d agents, %v", personal, len(ws.Agents.All()), ws.Agents.Problems())
		}
	}
}

func TestAMistypedWorkspaceIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, map[string]string{"file": ""})
	for _, name := range []string{"missing", "file"} {
		_, err := config.Load(filepath.Join(dir, name)).Pipelines.Find("sprint-scan", config.Origin{})
		if err == nil || !strings.HasPrefix(err.Error(), "cannot read the workspace folder") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestAPluginCannotPretendToBeBuiltIn(t *testing.T) {
	t.Parallel()
	ws := config.Load(folderOf(t, map[string]string{"plugins/builtin/agents/assistant.yaml": "system_prompt: x"}))
	wantOneProblem(t, ws.Agents.Problems(), "plugins/builtin: a plugin cannot be called")
	for _, name := range []string{"assistant", "@builtin/assistant"} {
		if agent := agentNamed(t, ws, name); agent.File != "@builtin/agents/assistant.yaml" {
			t.Errorf("%s is %s", name, agent.File)
		}
	}
}

func TestEditsApplyToTheNextLoadOnly(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, map[string]string{"agents/a.yaml": "system_prompt: ./a.md", "agents/a.md": "old"})
	before := config.Load(dir)
	if err := os.WriteFile(filepath.Join(dir, "agents/a.md"), []byte("new"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got := agentNamed(t, before, "a").SystemPrompt + " " + agentNamed(t, config.Load(dir), "a").SystemPrompt; got != "old new" {
		t.Errorf("the prompts are %s", got)
	}
}
