package meeting

import (
	"cmp"
	"fmt"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Load is how the work is shared out. It is empty if there is nobody to compare.
type Load struct {
	// Note points out a large share, and tickets that have no estimate.
	Note   string
	Shares List[Share]
}

// Share is one person's work, or the unassigned work.
type Share struct {
	// Amount reads "3 tickets, 8 points".
	Name, Amount string
	// Percent is the share of the whole.
	Percent int
	// Tone is warn for a large share, idle for the unassigned work, and otherwise plain.
	Tone string
}

// load measures in points if at least half of the tickets have an estimate, and otherwise in tickets.
func (s *sprint) load() Load {
	if len(s.Assignees) < 2 {
		return Load{}
	}
	tickets, unestimated := 0, 0
	for _, t := range s.tickets {
		if t.status != protocol.Skipped {
			if tickets++; t.points == nil {
				unestimated++
			}
		}
	}
	hasPoints := slices.ContainsFunc(s.Assignees, func(l protocol.Load) bool { return l.Points > 0 })
	unit, measure := "tickets", func(l protocol.Load) float64 { return float64(l.Tickets) }
	if hasPoints && 2*unestimated <= tickets {
		unit, measure = "points", func(l protocol.Load) float64 { return max(0, l.Points) }
	}
	loads, whole := slices.Clone(s.Assignees), 0.0
	slices.SortStableFunc(loads, func(a, b protocol.Load) int { return cmp.Compare(measure(b), measure(a)) })
	for _, l := range loads {
		whole += measure(l)
	}
	percent := func(l protocol.Load) int { return int(100*measure(l)/whole + 0.5) }
	var load Load
	heavy, found := overloaded(loads, measure, whole)
	if found && (unit == "points" || heavy.Tickets > 2) {
		load.Note = fmt.Sprintf("%s has %d%% of the %s.", owner(heavy.Name), percent(heavy), unit)
	}
	load.Shares = listOf(loads, peopleShown, func(l protocol.Load) Share {
		share := Share{Name: owner(l.Name), Amount: humanize.Count(l.Tickets, "ticket"), Percent: percent(l), Tone: "plain"}
		if hasPoints {
			share.Amount += ", " + points(l.Points)
		}
		if l.Name == "" {
			share.Tone = "idle"
		} else if load.Note != "" && l == heavy {
			share.Tone = "warn"
		}
		return share
	})
	if hasPoints && unestimated > 0 {
		ending := "."
		if unit == "tickets" {
			ending = ", so the shares are of tickets."
		}
		load.Note = join(" ", load.Note, counted(unestimated, "ticket has", "tickets have")+" no estimate"+ending)
	}
	return load
}

// overloaded finds the person who has a quarter of the whole and twice the others' average. If all the rest is
// unassigned, it takes half of the whole.
func overloaded(sorted []protocol.Load, measure func(protocol.Load) float64, whole float64) (top protocol.Load, found bool) {
	people := slices.DeleteFunc(slices.Clone(sorted), func(l protocol.Load) bool { return l.Name == "" })
	if len(people) == 0 {
		return top, false
	}
	most, others := measure(people[0]), 0.0
	for _, l := range people[1:] {
		others += measure(l)
	}
	if len(people) == 1 {
		return people[0], 2*most >= whole
	}
	return people[0], 4*most >= whole && most >= 2*others/float64(len(people)-1)
}
