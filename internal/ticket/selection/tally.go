package selection

import (
	"cmp"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Count is how many tickets have a value. An empty Value counts those that have none.
type Count struct {
	Value   string
	Tickets int
}

// Counts breaks tickets down by field, the commonest value first and the empty one last. A ticket
// counts once in every sprint that it lists.
type Counts struct {
	Status []Count
	// Category is Jira's status category.
	Category []Count
	Project  []Count
	Type     []Count
	Sprint   []Count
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
	counts, index, without := []Count{}, map[string]int{}, 0
	// lastTicket keeps a ticket that lists a value twice from counting twice. Tickets are numbered from 1.
	lastTicket := map[string]int{}
	for i, t := range tickets {
		values := f.values(t)
		if len(values) == 0 {
			without++
		}
		for _, value := range values {
			folded := ticket.Fold(value)
			if lastTicket[folded] == 0 {
				index[folded], counts = len(counts), append(counts, Count{Value: value})
			}
			if lastTicket[folded] != i+1 {
				counts[index[folded]].Tickets++
			}
			lastTicket[folded] = i + 1
		}
	}
	slices.SortStableFunc(counts, func(a, b Count) int { return cmp.Compare(b.Tickets, a.Tickets) })
	if without > 0 {
		counts = append(counts, Count{Tickets: without})
	}
	return counts
}
