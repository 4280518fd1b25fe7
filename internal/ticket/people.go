package ticket

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentfleet/internal/ticket/wording"
	"agentfleet/protocol"
)

// People lists those whom a ticket is assigned to. Azure's "Name <address>" is cut to the name, because the same file
// may also have the name alone.
func People(t protocol.Ticket) (people []string) {
	assigned := Extra(t, Assignees)
	if len(assigned) < 2 {
		assigned = splitPeople(t.Assignee)
	}
	for _, person := range assigned {
		if name, _, _ := strings.Cut(person, " <"); !wording.IsNobody(name) {
			people = append(people, strings.TrimSpace(name))
		}
	}
	return Distinct(people)
}

// splitPeople reads a cell in which someone typed several names. A single comma may be that of "Family, Given", so it
// separates only two handles, such as dev-1 or an address, or two full names.
func splitPeople(cell string) []string {
	if strings.Contains(cell, ";") || strings.Contains(cell, " <") {
		return strings.Split(cell, ";")
	}
	names := strings.Split(cell, ",")
	isOneName := func(name string) bool {
		first, _ := utf8.DecodeRuneInString(strings.TrimSpace(name))
		return len(strings.Fields(name)) == 1 && !unicode.IsLower(first) && !strings.ContainsAny(name, "@_0123456789")
	}
	if len(names) == 2 && slices.ContainsFunc(names, isOneName) {
		return []string{cell}
	}
	return names
}
