package cli_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestSkillsAndAttachedAgentsAsUsersSeeThem(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.write("plugins/team/skills/triage/SKILL.md", "---\ntriggers: [ticket]\n---\nBe brief.")
	w.write("pipelines/p.yaml", `steps: [{name: end, agent: helper}]
attach:
  - {name: scan, agent: helper, mode: parallel, condition: 'ticket.title != "\"]; click n1 <b>"'}
`)
	has := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%q is missing from:\n%s", part, text)
			}
		}
	}
	w.run(0, "skill disable @team/triage")
	has(w.run(0, "skill list").stdout, "triage", "disabled")
	w.run(0, "skill enable triage")
	batch := parse[protocol.BatchView](w.run(0, "batch run p --tickets tickets.jsonl --json"))
	has(w.run(0, "run show", batch.Tickets[0].Run).stdout, "helper (parallel)", "Skills of end: triage", "Summary:")
	has(w.run(0, "batch report", batch.ID).stdout, "scan:")
	chart := w.run(0, "pipeline show p --mermaid").stdout
	has(chart, "flowchart TD", "start --> n1", "start -.-> n2", "#34;#93;#59; click n1 #60;b#62;")
}
