package config_test

import (
	"strings"
	"testing"

	"agentfleet/config"
)

func TestAStepIsAddedInTheStyleOfItsList(t *testing.T) {
	t.Parallel()
	// The marks « and » enclose what is to be inserted.
	for name, marked := range map[string]string{
		"a block":                "steps:\n  - agent: a«\n  - name: b\n    agent: b»\n",
		"no last line end":       "steps:\n  - agent: a«\n  - name: b\n    agent: b»",
		"no indentation":         "steps:\n- agent: a«\n- name: b\n  agent: b»\n\n# The limits\nbudget: {max_seconds: 5}\n",
		"wide indentation":       "steps:\n    -   agent: a # größe«\n    -   name: b\n        agent: b»\nafter_batch:\n  - agent: c\n",
		"an indented file":       "  steps:\n  - agent: a«\n  - name: b\n    agent: b»\n  skip: x\n",
		"comments between":       "steps: # in order\n# first\n  - agent: a\n\n# second\n  - agent: c«\n  - name: b\n    agent: b»\n",
		"a block of text":        "steps:\n  - agent: a\n    input: |\n      Read [it].\n\n      # Heading«\n  - name: b\n    agent: b»\n# End\n",
		"text with no line end":  "steps:\n  - agent: a\n    input: |\n      Read«\n  - name: b\n    agent: b»",
		"a group":                "steps:\n  - parallel:\n      - agent: b\n      - {name: b-2, agent: a}«\n  - name: b-3\n    agent: b»\n",
		"a document's end":       "---\n\"steps\":\n  - agent: a«\n  - name: b\n    agent: b»\n...\n",
		"an inline list":         "steps: [{agent: a}«, {name: b, agent: b}»]\n",
		"an empty list":          "steps: [«{name: b, agent: b}»] # none [yet]\nafter_batch: [{agent: c}]\n",
		"a list on lines":        "steps: [\n  {agent: a}«,\n  {name: b, agent: b}»\n]\n",
		"a trailing comma":       "steps: [\n  {agent: a},«\n  {name: b, agent: b},»\n]\n",
		"a comment in the list":  "steps: [\n  {agent: a}, # first\n  «{name: b, agent: b}»]\n",
		"an inline file":         "{steps: [{agent: a}«, {name: b, agent: b}»], after_batch: [{agent: c}]}",
		"a key with no value":    "steps:«\n  - name: b\n    agent: b»\nskip: x\n",
		"no key":                 "description: |\n  - steps: many«\nsteps:\n  - name: b\n    agent: b»\n",
		"an empty file":          "«steps:\n  - name: b\n    agent: b\n»",
		"nothing but a comment":  "# Soon«\nsteps:\n  - name: b\n    agent: b»\n",
		"a dash on its own line": "steps:\n  -\n    agent: a«\n  - name: b\n    agent: b»\n",
	} {
		before, rest, _ := strings.Cut(marked, "«")
		_, after, _ := strings.Cut(rest, "»")
		text := before + after
		at, inserted, err := config.StepInsertion(text, "b")
		if got := text[:at] + "«" + inserted + "»" + text[at:]; err != nil || got != marked {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, marked)
		}
	}
}

func TestAPluginsAgentIsQuotedInItsStep(t *testing.T) {
	t.Parallel()
	if _, got, err := config.StepInsertion("steps: []", "@acme/v1.2"); err != nil || got != `{name: v1_2, agent: "@acme/v1.2"}` {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNoStepIsAddedWhereItWouldBreakTheText(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"steps: [{agent: a}": "valid YAML",
		"- agent: a":         "valid YAML",
		"steps: all":         "not a plain list",
		"steps: &all [{agent: a}]\nafter_batch: *all": "not a plain list",
	} {
		if _, got, err := config.StepInsertion(text, "b"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}
