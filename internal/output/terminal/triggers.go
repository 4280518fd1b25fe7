package terminal

import (
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Triggers prints a table, and below it each failure and problem in full.
func (s Screen) Triggers(triggers []protocol.TriggerInfo, program Command) {
	t := newTable("NAME", "TEAM", "KIND", "ON", "RUNS", "STATE", "NEXT", "LAST")
	var notes []string
	for _, trigger := range triggers {
		runs, state, next, last := trigger.Pipeline, "ready", "", "never"
		if trigger.Tickets != "" {
			runs += " on " + trigger.Tickets
		}
		if !trigger.Enabled {
			state = "disabled"
		} else if len(trigger.Problems) > 0 {
			state = "not ready"
			for _, problem := range trigger.Problems {
				if !slices.Contains(notes, problem) {
					notes = append(notes, problem)
				}
			}
		}
		if !trigger.Next.IsZero() {
			next = when(trigger.Next)
		}
		if firing := trigger.Last; firing != nil {
			last = strings.Join([]string{when(firing.At), string(firing.Outcome), firing.Work}, " ")
			if firing.Detail != "" {
				notes = append(notes, trigger.Name+", "+string(firing.Outcome)+": "+firing.Detail)
			}
		}
		t.add(trigger.Name, trigger.Team, trigger.Kind, trigger.On, runs+onlyIf(trigger.Economy, " (economy)"), state, next, last)
	}
	t.print(s)
	if len(notes) > 0 {
		s.Say("\n%s", program.Respell(strings.Join(notes, "\n")))
	}
}
