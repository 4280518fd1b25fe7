package selection

import (
	"cmp"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Count is how many tickets have a value. An empty Value counts those that have none.
type Count struct {
	Value   string `json:"value"`
	Tickets int    `json:"tickets"`
}

// Counts breaks tickets down by field, the commonest value first and the empty one last. A ticket
// counts once in every sprint that it lists.
type Counts struct {
	Status []Count `json:"status"`
	// Category is Jira's status category.
	Category []Count `json:"category"`
	Project  []Count `json:"project"`
	Type     []Count `json:"type"`
	Sprint   []Count `json:"sprint"`
}

// Tally counts tickets, skipped ones included.
func Tally(chosen []protocol.BatchTicket) Counts {
	tickets := make([]protocol.Ticket, len(chosen))
	for i, t := range chosen {
		tickets[i] = t.Ticket
	}
	return Counts{
		Status: byStatus.tally(tickets), Category: byCategory.tally(tickets), Project: byProject.tally(tickets),
		Type: byType.tally(tickets), Sprint: bySprint.tally(tickets),
	}
}

// tally joins the spellings that a filter would, under the first one met.
func (f field) tally(tickets []protocol.Ticket) []Count {
	type place struct{ count, lastTicket int }
	counts, places, without := []Count{}, map[string]place{}, 0
	for i, t := range tickets {
		values := f.values(t)
		if len(values) == 0 {
			without++
		}
		for _, value := range values {
			folded := ticket.Fold(value)
			at, seen := places[folded]
			if !seen {
				at.count = len(counts)
				counts = append(counts, Count{Value: value})
			}
			if !seen || at.lastTicket != i {
				counts[at.count].Tickets++
			}
			places[folded] = place{at.count, i}
		}
	}
	slices.SortStableFunc(counts, func(a, b Count) int { return cmp.Compare(b.Tickets, a.Tickets) })
	if without > 0 {
		counts = append(counts, Count{Tickets: without})
	}
	return counts
}
