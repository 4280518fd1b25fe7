package trigger_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/server/trigger"
)

func TestTheGuidesExamplesAreValid(t *testing.T) {
	t.Parallel()
	s := site{T: t, dir: t.TempDir()}
	guide, err := os.ReadFile("../../docs/triggers.md")
	s.check(err)
	s.check(os.Mkdir(filepath.Join(s.dir, "agents"), 0o700))
	s.write("agents/summariser.yaml", "system_prompt: Sum it up.")
	setup := trigger.Setup{
		Dir: s.dir, Workspace: func() *config.Workspace { return config.Load(s.dir) },
		Plan: plan.Options{Getenv: func(string) string { return "" }},
	}
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(guide, -1)
	if len(examples) == 0 {
		t.Fatal("the guide has no examples")
	}
	for _, example := range examples {
		s.write("triggers.yaml", string(example[1]))
		if problems, _ := setup.Validate(); len(problems) > 0 {
			t.Errorf("%s\n%v", example[1], problems)
		}
	}
}
