package facts_test

import (
	"testing"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/facts"
	"agentfleet/protocol"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

func wantJSON[T any](t *testing.T, got T, want string) {
	t.Helper()
	if text, _ := protocol.PlainJSON(got); string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestNoFactsAreEmptyLists(t *testing.T) {
	t.Parallel()
	wantJSON(t, facts.NewCollector(noon).Facts(protocol.Survey{}), `{"assignees":[],"waits":[],"cycles":[],"overdue":[],"similar":[]}`)
}

func TestTheLoadAddsUpToTheTicketsThatRun(t *testing.T) {
	t.Parallel()
	c := facts.NewCollector(noon)
	add := func(points *float64, skip bool, people ...string) {
		next := protocol.BatchTicket{Ticket: protocol.Ticket{Points: points}, Skip: skip}
		ticket.Assign(&next.Ticket, people)
		c.Add(next)
	}
	add(new(5.0), false, "Dev One <one@example.com>")
	add(nil, false, "dev one")
	add(new(100.0), true, "Dev One")
	add(new(0.5), false)
	add(nil, false, "Unassigned")
	for range 3 {
		add(new(1.0), false, "dev-2", "dev-3", "Dev One")
	}
	wantJSON(t, c.Facts(protocol.Survey{}).Assignees, `[{"name":"Dev One","tickets":5,"points":6},{"name":"dev-2","tickets":3,"points":1},`+
		`{"name":"dev-3","tickets":3,"points":1},{"name":"","tickets":2,"points":0.5}]`)
}

func TestOnlyUnfinishedTicketsWaitOrAreOverdue(t *testing.T) {
	t.Parallel()
	around := &protocol.Related{Blockers: []protocol.Neighbour{{Key: "AB-5", Status: "Open"}, {Key: "OPS-1"}, {Key: "OPS-2", Done: true}}}
	c := facts.NewCollector(noon)
	for _, next := range []protocol.BatchTicket{
		{Ticket: protocol.Ticket{Key: "AB-1", Due: "2026-03-09", Related: around}},
		{Ticket: protocol.Ticket{Key: "AB-2", Due: "2026-03-10", Related: &protocol.Related{Twins: []protocol.Neighbour{{Key: "OLD-1", Score: 0.5, Done: true}}}}},
		{Ticket: protocol.Ticket{Key: "AB-3", Due: "2026-03-09", Related: around, Done: true}},
		{Ticket: protocol.Ticket{Key: "AB-4", Due: "1 April"}},
		{Ticket: protocol.Ticket{Key: "AB-5", Due: "2026-03-09", Related: around}, Skip: true},
	} {
		c.Add(next)
	}
	got := c.Facts(protocol.Survey{Cycles: [][]string{{"AB-1", "OPS-1"}, {"OPS-8", "OPS-9"}}})
	got.Assignees = nil
	wantJSON(t, got, `{"assignees":null,"waits":[{"key":"AB-1","on":"AB-5","on_status":"Open","selected":true},`+
		`{"key":"AB-1","on":"OPS-1","on_status":"","selected":false}],"cycles":[["AB-1","OPS-1"]],"overdue":["AB-1"],`+
		`"similar":[{"key":"AB-2","similar":[{"key":"OLD-1","score":0.5,"done":true}]}]}`)
}
