package cli_test

import "testing"

func TestSkillsAndAttachedAgentsAsUsersSeeThem(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	w.write("plugins/team/skills/triage/SKILL.md", "---\ntriggers: [ticket]\n---\nBe brief.")
	w.write("pipelines/p.yaml", `steps: [{name: end, agent: helper}]
attach:
  - {name: scan, agent: helper, mode: parallel, condition: 'ticket.title != "none"'}
`)
	w.run(0, "skill disable @team/triage")
	w.run(0, "skill list").prints("triage", "disabled")
	w.run(0, "skill enable triage")
	batch := w.run(0, "batch run p --tickets tickets.jsonl --json").batch()
	w.run(0, "run show", batch.Tickets[0].Run).prints("helper (parallel)", "Skills of end: triage", "Summary:")
	w.run(0, "batch report", batch.ID).prints("scan:")
	w.run(0, "pipeline show p --mermaid").prints("start -.-> n2", "only if")
}
