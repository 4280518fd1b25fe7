package selection

import (
	"cmp"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Count is how many tickets have a value. An empty Value stands for the tickets that have none.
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

// CountByField counts the tickets by the values of each field. Skipped tickets are included.
func CountByField(chosen []protocol.BatchTicket) Counts {
	tickets := make([]protocol.Ticket, len(chosen))
	for i, t := range chosen {
		tickets[i] = t.Ticket
	}
	return Counts{
		Status: byStatus.countValues(tickets), Category: byCategory.countValues(tickets), Project: byProject.countValues(tickets),
		Type: byType.countValues(tickets), Sprint: bySprint.countValues(tickets),
	}
}

// countValues counts the tickets for each value. Spellings that a filter treats as equal are counted under the first one seen.
func (f field) countValues(tickets []protocol.Ticket) []Count {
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
