package source

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestTheTicketLimit(t *testing.T) {
	nearlyFull := newCollector()
	nearlyFull.file.Tickets = make([]protocol.Ticket, protocol.MaxBatchTickets-1, protocol.MaxBatchTickets)
	err := readFormat(strings.NewReader("key,title\nA-1,Last\nA-1,Last\nA-2,One too many\n"), nil, nearlyFull)
	if want := "line 4: the file holds more than the limit of 250000 tickets"; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}
