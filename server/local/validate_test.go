package local_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/server"
	"agentfleet/server/local"
)

func TestValidateChecksTriggersWithoutAStore(t *testing.T) {
	dir := t.TempDir()
	const triggers = "triggers:\n  nightly: {schedule: '@daily', pipeline: assistent, input: Hello}\n"
	if err := os.WriteFile(filepath.Join(dir, "triggers.yaml"), []byte(triggers), 0o600); err != nil {
		t.Fatal(err)
	}
	got := local.Validate(t.Context(), server.Options{Dir: dir}, "")
	if problems := got.Problems.Error(); !strings.Contains(problems, "triggers.yaml:2: ") || !strings.Contains(problems, `did you mean "assistant"`) {
		t.Errorf("the problems are %q", problems)
	}
	if notices := strings.Join(got.Notices, "\n"); !strings.Contains(notices, "daily budget") {
		t.Errorf("the notices are %q", notices)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the workspace now holds %v", entries)
	}
}
