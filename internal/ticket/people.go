package ticket

import (
	"strings"

	"agentfleet/internal/ticket/wording"
	"agentfleet/protocol"
)

// People lists those whom a ticket is assigned to. Azure's "Name <address>" is cut to the name, because the same file
// may also have the name alone.
func People(t protocol.Ticket) (people []string) {
	assigned := Extra(t, Assignees)
	if len(assigned) < 2 {
		assigned = []string{t.Assignee}
	}
	for _, person := range assigned {
		if name, _, _ := strings.Cut(person, " <"); !wording.IsNobody(name) {
			people = append(people, strings.TrimSpace(name))
		}
	}
	return Distinct(people)
}
