package main

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

func TestAMistakeInTheCommandLineGetsOneClearMessage(t *testing.T) {
	t.Parallel()
	const batch = "batch run helper --tickets tickets.jsonl"
	for line, words := range map[string][]string{
		batch + " --dryrun":                        {"did you mean --dry-run"},
		batch + " --limit 0":                       {"--limit", "1 or more"},
		"batch rnu helper --tickets tickets.jsonl": {`did you mean "run"`},
		"batch show":                               {"ID is missing"},
		"bach list --json=true":                    {`"bach"`},
	} {
		var stdout, stderr strings.Builder
		a := &app{program: terminal.Command{"agentfleet"}, out: terminal.Screen{Writer: &stdout}, err: terminal.Screen{Writer: &stderr}}
		root := a.root()
		root.SetArgs(strings.Fields(line))
		root.SetOut(&stdout)
		err := root.Execute()
		// main exits with exitUsage for an error that carries no code.
		if _, hasCode := errors.AsType[exitError](err); err == nil || hasCode {
			t.Fatalf("%s gave %v", line, err)
		}
		a.printError(err)
		if stdout.Len() > 0 || strings.Count(stderr.String(), "\n") > 4 {
			t.Errorf("%s printed:\n%s%s", line, &stdout, &stderr)
		}

		a.printErrorJSON(exitError{code: exitUsage, cause: err})
		var refusal protocol.Refusal
		if err := json.Unmarshal([]byte(stdout.String()), &refusal); err != nil || refusal.Kind != protocol.Invalid {
			t.Errorf("%s as JSON is %s: %v", line, &stdout, err)
		}
		for _, word := range words {
			if !strings.Contains(stderr.String(), word) || !strings.Contains(refusal.Message, word) {
				t.Errorf("%s: %q is missing from one of:\n%s%s", line, word, &stderr, &stdout)
			}
		}
	}
}

func TestTheJSONFlagIsFoundWithoutParsing(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]bool{
		"batch run --dryrun --json": true, "bach list --json=true": true,
		"batch list": false, "batch list --json --json=false": false, "agent run helper -- --json": false,
	} {
		if got := asksForJSON(strings.Fields(line)); got != want {
			t.Errorf("%s: got %t", line, got)
		}
	}
}
