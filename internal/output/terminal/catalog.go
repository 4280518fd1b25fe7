package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Pipelines prints a list of pipelines.
func (s Screen) Pipelines(pipelines []protocol.PipelineInfo) {
	t := newTable("NAME", "SOURCE", "RUNS ON", "DESCRIPTION")
	for _, p := range pipelines {
		runsOn := "text, tickets"
		if p.NeedsTicket {
			runsOn = "tickets"
		}
		t.add(p.Name, string(p.Source), runsOn, describe(p.Listing))
	}
	t.print(s)
}

// Agents prints a list of agents.
func (s Screen) Agents(agents []protocol.AgentInfo) {
	t := newTable("NAME", "SOURCE", "TAG", "MODEL", "DESCRIPTION")
	for _, a := range agents {
		t.add(a.Name, string(a.Source), onlyIf(!a.Entrypoint, "step"), a.Model, describe(a.Listing))
	}
	t.print(s)
}

func describe(l protocol.Listing) string {
	if l.Error != "" {
		return "BROKEN: " + l.Error
	}
	return l.Description
}

// Pipeline prints a pipeline's steps with their defaults filled in.
func (s Screen) Pipeline(p protocol.PipelineDetail) {
	s.Say("%s (%s)", p.Name, p.File)
	s.detail("", "about", p.Description)
	s.detail("", "runs on", onlyIf(p.NeedsTicket, "tickets only"))
	s.detail("", "budget", limits(p.Budget))
	s.detail("", "skips", p.Skip)
	s.rounds(p.Steps)
	if len(p.AfterBatch) > 0 {
		s.Say("\nOnce, after a batch's tickets:")
		s.rounds(p.AfterBatch)
	}
}

func (s Screen) rounds(steps []protocol.StepDetail) {
	round := 0
	for _, step := range steps {
		s.Say("")
		if step.Attached.Mode != "" {
			s.step("", "+  ", step)
			continue
		}
		round++
		s.step("", fmt.Sprintf("%d. ", round), step)
	}
}

func (s Screen) step(indent, marker string, step protocol.StepDetail) {
	s.Say("%s%s%s: %s", indent, marker, step.Name, executor(step))
	indent += strings.Repeat(" ", len(marker))
	s.detail(indent, "attached", role(step.Attached.Mode, step.Attached.Timing))
	for _, fact := range facts(step) {
		s.detail(indent, fact[0], fact[1])
	}
	s.detail(indent, "input", onlyIf(step.Input != "${input}", step.Input))
	s.detail(indent, "fields", strings.Join(step.Fields, ", "))
	if step.Retry.Max > 0 {
		s.detail(indent, "retry", fmt.Sprintf("%s, %gs apart", humanize.Count(step.Retry.Max, "further attempt"), step.Retry.BackoffSecs))
	}
	if step.Fallback != nil {
		s.detail(indent, "on error", "fall back to "+executor(*step.Fallback))
	} else if step.OnError == protocol.OnErrorContinue {
		s.detail(indent, "on error", "continue")
	}
	s.detail(indent, "budget", limits(step.Budget))
	for _, member := range step.Members {
		s.step(indent, "- ", member)
	}
}

func executor(step protocol.StepDetail) string {
	switch {
	case step.Tool != "":
		return "tool " + step.Tool
	case step.Agent != "":
		return fmt.Sprintf("agent %s (%s)", step.Agent, cmp.Or(step.Model, "no model set"))
	default:
		return "in parallel"
	}
}

func limits(b protocol.BudgetDetail) string {
	var parts []string
	if b.MaxCost > 0 {
		parts = append(parts, b.MaxCost.String())
	}
	if b.MaxTokens > 0 {
		parts = append(parts, humanize.Count(b.MaxTokens, "token"))
	}
	if b.MaxSeconds > 0 {
		parts = append(parts, fmt.Sprintf("%gs", b.MaxSeconds))
	}
	return strings.Join(parts, ", ")
}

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

// role gives the timing or mode of an attached agent. The text is empty for an ordinary step.
func role(mode protocol.Mode, timing protocol.Timing) string {
	return cmp.Or(string(timing), string(mode))
}

// facts lists, as labels and values, the settings that decide whether a step runs and what it may do.
func facts(step protocol.StepDetail) [][2]string {
	attached := step.Attached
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
		{"injects", onlyIf(attached.Inject, "its output")},
		{"tools", strings.Join(tools, ", ")},
		{"approval", onlyIf(step.Approval, "required")},
	}, func(fact [2]string) bool { return fact[1] == "" })
}
