package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Skills prints a list of skills.
func (s Screen) Skills(skills []protocol.SkillInfo) {
	t := newTable("NAME", "SOURCE", "STATE", "USES", "SUCCESS", "TRIGGERS", "DESCRIPTION").alignRight(3, 4)
	for _, skill := range skills {
		state, success := "enabled", ""
		if skill.Disabled {
			state = "disabled"
		}
		if skill.Uses > 0 {
			success = fmt.Sprintf("%d%%", skill.Successes*100/skill.Uses)
		}
		t.add(skill.Name, string(skill.Source), state, fmt.Sprint(skill.Uses), success, strings.Join(skill.Triggers, ", "), describe(skill.Listing))
	}
	t.print(s)
}

// Digest prints a run's summary, unless that only repeats its output.
func (s Screen) Digest(r protocol.RunView) {
	if r.Digest != "" && r.Digest != r.Output {
		s.Say("\nSummary:")
		s.quote(r.Digest)
	}
}

func (s Screen) stepSkills(steps []protocol.StepView) {
	for _, step := range steps {
		if len(step.Skills) > 0 {
			s.Say("Skills of %s: %s", step.Name, strings.Join(step.Skills, ", "))
		}
	}
}

// role names an attached agent's part in a word, and is empty for a round.
func role(mode protocol.Mode, timing protocol.Timing) string {
	return cmp.Or(string(timing), string(mode))
}

// facts lists, as labels and values, what decides whether a step runs and what it may do.
func facts(step protocol.StepDetail) [][2]string {
	attached := step.Attached
	var inject, approval string
	if attached.Inject {
		inject = "its output"
	}
	if step.Approval {
		approval = "required"
	}
	tools := slices.Clone(step.Tools)
	for i, tool := range tools {
		if slices.Contains(step.Guarded, tool) {
			tools[i] += " (needs approval)"
		}
	}
	return slices.DeleteFunc([][2]string{
		{"when", step.When},
		{"only if", attached.Condition},
		{"tickets", strings.Join(attached.Tickets, ", ")},
		{"priority", nonZero(attached.Priority)},
		{"injects", inject},
		{"tools", strings.Join(tools, ", ")},
		{"approval", approval},
	}, func(fact [2]string) bool { return fact[1] == "" })
}
