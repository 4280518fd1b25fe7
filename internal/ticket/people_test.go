package ticket_test

import (
	"strings"
	"testing"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

func TestPeople(t *testing.T) {
	for cell, want := range map[string]string{
		"": "", "Unassigned": "", "dev-1, dev-2": "dev-1|dev-2", "Dev One; Dev Two;": "Dev One|Dev Two", "Dev One, Dev Two": "Dev One|Dev Two",
		"One, Two, Three": "One|Two|Three", "Family, Given": "Family, Given", "Family Name, Given": "Family Name, Given",
		"Family Name, Given Name <one@example.com>": "Family Name, Given Name", "one@example.com,one@example.com": "one@example.com",
	} {
		if got := strings.Join(ticket.People(protocol.Ticket{Assignee: cell}), "|"); got != want {
			t.Errorf("%q gave %q, want %q", cell, got, want)
		}
	}
}
