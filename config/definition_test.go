package config_test

import (
	"strings"
	"testing"

	"agentfleet/config"
)

func TestANameHasAtMostAHundredCharacters(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("é", 100)
	workspace := config.Load(folderOf(t, map[string]string{
		"agents/a.yaml": "{system_prompt: x, name: " + longest + "}",
		"agents/b.yaml": "{system_prompt: x, name: " + longest + "x}",
	}))
	if problems := agentNamed(t, workspace, longest).Problems; len(problems) > 0 {
		t.Error(problems)
	}
	wantOneProblem(t, agentNamed(t, workspace, "b").Problems, "cannot be a name")
}
