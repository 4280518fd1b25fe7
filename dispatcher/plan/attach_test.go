package plan_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

func TestMistakesInAttachments(t *testing.T) {
	t.Parallel()
	expect(t, refusal(t, withPipeline(`steps: [{name: a, agent: plain}, {name: b, agent: plain}]
attach:
  - {agent: plain, timing: before-all}
  - {agent: plain, mode: paralel}
  - {agent: plain, mode: parallel, inject: true}
  - {agent: plian, timing: after_all}
  - {agent: plain, timing: after_all, condition: 'ticket.typ == "Bug"'}
  - {agent: plain, timing: after_each, input: "${steps.a.output} ${steps.b.output}"}
  - {agent: plain, timing: after_all, name: a}
  - {agent: plain, mode: autonomous, tickets: []}
`).load(t), "p", keyed),
		`p.yaml:3: timing cannot be "before-all"; did you mean "before_all"?`, `p.yaml:4: mode cannot be "paralel"; did you mean "parallel"?`,
		"p.yaml:5: timing and inject are for hooks", `p.yaml:6: there is no agent "plian"`, "p.yaml:7: condition: ",
		"p.yaml:8: ${steps.b.output}: b is a later step", `p.yaml:9: duplicate step name "a"`, "p.yaml:10: tickets is empty")
}

func TestAttachmentsThatMatchNothingByMistakeGetANotice(t *testing.T) {
	t.Parallel()
	selector, err := plan.NewSelector(compile(t, withPipeline(`steps: [{name: a, agent: plain}]
attach:
  - {agent: plain, timing: after_all, condition: 'ticket.fields.pionts > 2'}
  - {agent: plain, timing: after_all, condition: 'ticket.fields.points > 8'}
  - {agent: sorter, mode: parallel, tickets: [ops-7, OSP-8]}
`).load(t), "p", keyed).Snapshot.Plan)
	equal(t, "error", err, nil)
	for _, subject := range []protocol.Ticket{{Key: "OPS-7"}, {Key: "OPS-8", Fields: map[string]json.RawMessage{"points": []byte("3")}}} {
		_, err := selector.Select(&subject)
		equal(t, "error", err, nil)
	}
	expect(t, selector.FinalNotices(), `attaching plain: the condition reads "pionts", which no ticket has; did you mean "points"?`,
		"attaching sorter: tickets lists OSP-8, which this batch does not run")
}

func TestStepsWithoutANameGetOneThatNoOtherHas(t *testing.T) {
	t.Parallel()
	var names []string
	for step := range protocol.Walk(compile(t, withPipeline(`steps:
  - {agent: sorter}
  - parallel: [{agent: plain}, {agent: plain}, {tool: ticket.lint}]
  - {name: plain, agent: plain, input: "${steps.sorter.kind} ${steps.group.output}"}
attach: [{agent: sorter, timing: after_all}]
`).load(t), "p", keyed).Snapshot.Plan.Steps) {
		names = append(names, step.Name)
	}
	equal(t, "names", names, []string{"sorter", "group", "plain-2", "plain-3", "ticket_lint", "plain", "sorter-2"})
}

func TestSkillFilesAsTheyAreFound(t *testing.T) {
	t.Parallel()
	workspace := withPipeline("steps: [{name: a, agent: plain}]")
	workspace["skills/api/SKILL.md"] = "\uFEFF---\r\nname: API Design\r\nlicense: MIT\r\nallowed-tools: [Read]\r\n" +
		"metadata: {v: 1}\r\ntriggers: [api, 'time(d )?out']\r\n---\r\nOwn\r\n---\r\ntext\r\n"
	workspace["skills/bare/SKILL.md"] = "# No front matter"
	workspace["plugins/one/skills/api/SKILL.md"] = "---\ntriggers: api\n---\nReplaced"
	workspace["plugins/one/skills/sql/skill.md"] = "---\ntriggers: sql\n---\nOne"
	workspace["plugins/two/skills/sql/SKILL.md"] = "---\ntriggers: sql\n---\nTwo"
	skills := compile(t, workspace.load(t), "p", keyed).Snapshot.Library.Skills
	equal(t, "skills", skills, []protocol.Skill{
		{Name: "api", Triggers: []string{`(?i)\bapi`, "(?i)time(d )?out"}, Text: "Own\n---\ntext"},
		{Name: "@one/sql", Triggers: []string{`(?i)\bsql`}, Text: "One"},
		{Name: "@two/sql", Triggers: []string{`(?i)\bsql`}, Text: "Two"},
	})
	equal(t, "api in rapid", regexp.MustCompile(skills[0].Triggers[0]).MatchString("rapid"), false)
	expect(t, plan.Validate(workspace.load(t), keyed).Notices, "skills/bare/SKILL.md: the skill has no triggers")

	workspace["skills/bare/SKILL.md"] = "---\ndescription: x\ntriggers: [c++]\n---\nText"
	expect(t, refusal(t, workspace.load(t), "p", keyed), `SKILL.md:3: the trigger "c++" is not a regular expression…'c\+\+'`)
}
