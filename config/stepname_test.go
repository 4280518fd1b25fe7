package config_test

import (
	"testing"

	"agentfleet/config"
)

func TestAStepIsNamedAfterWhatItRuns(t *testing.T) {
	for name, want := range map[string]string{"sorter": "sorter", "@builtin/assistant": "assistant", "git.diff": "git_diff"} {
		if got := config.StepNameOf(name); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}
