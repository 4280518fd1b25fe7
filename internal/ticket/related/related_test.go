package related_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/internal/ticket/related"
	"agentfleet/internal/ticket/screen"
	"agentfleet/protocol"
)

func blocked(key string, by ...string) protocol.Ticket {
	t := protocol.Ticket{Key: key, Status: "Open"}
	for _, blocker := range by {
		t.Links = append(t.Links, protocol.Link{Type: protocol.BlockedBy, Key: blocker})
	}
	return t
}

// relate chooses the first tickets of an export.
func relate(export related.Export, count int) (chosen []protocol.BatchTicket, _ protocol.Survey) {
	for _, t := range export.Tickets[:count] {
		chosen = append(chosen, protocol.BatchTicket{Ticket: t})
	}
	export.Screen = screen.New(config.Redaction{})
	return chosen, export.Relate(chosen)
}

func wantJSON(t *testing.T, got *protocol.Related, want string) {
	t.Helper()
	if text, _ := protocol.PlainJSON(got); string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestBlockersComeFromBothEndsOfALinkAndTheExportKnowsBest(t *testing.T) {
	t.Parallel()
	first := blocked("AB-1", "ab-2", "AB-1", "GONE-1", "AB-3")
	first.Links = append(first.Links, protocol.Link{Type: protocol.BlockedBy, Key: "OPS-1", Status: "Shipped", Done: true},
		protocol.Link{Type: protocol.RelatesTo, Key: "AB-5"}, protocol.Link{Type: protocol.Blocks, Key: "AB-5"})
	first.Links[0].Status = "Outdated"
	blocks := []protocol.Link{{Type: protocol.Blocks, Key: "AB-1"}}
	chosen, _ := relate(related.Export{Tickets: []protocol.Ticket{
		first,
		{Key: "AB-2", Title: "Two", Status: "Deploy", Done: true, Description: "Not shown."},
		{Key: "AB-3", Status: "Open", Links: blocks},
		{Key: "AB-4", Status: "Open", Links: blocks},
		{Key: "AB-5"},
	}}, 2)
	wantJSON(t, chosen[0].Related, `{"blockers":[{"key":"AB-3","status":"Open"},{"key":"AB-4","status":"Open"},{"key":"GONE-1"},`+
		`{"key":"AB-2","title":"Two","status":"Deploy","done":true},{"key":"OPS-1","status":"Shipped","done":true}]}`)
	wantJSON(t, chosen[1].Related, "null")
}

func TestARestrictedTicketShowsNoTextAndIsNeverATwin(t *testing.T) {
	t.Parallel()
	const title = "Session cookies outlive a password reset"
	first := blocked("AB-1", "AB-2")
	first.Title, first.Parent = title, "AB-3"
	export := related.Export{Tickets: []protocol.Ticket{
		first, {Key: "AB-2", Title: title, Status: "Open", Restricted: true}, {Key: "AB-3", Title: "Audit", Description: "Findings", Restricted: true},
	}}
	chosen, _ := relate(export, 1)
	wantJSON(t, chosen[0].Related, `{"parent":{"key":"AB-3"},"blockers":[{"key":"AB-2","status":"Open"}]}`)
	export.IncludeRestricted = true
	chosen, _ = relate(export, 1)
	wantJSON(t, chosen[0].Related, `{"parent":{"key":"AB-3","title":"Audit","excerpt":"Findings"},"blockers":[{"key":"AB-2","title":"`+title+`","status":"Open"}]}`)
}

func TestATwinMayBeFinishedAndOutsideTheBatch(t *testing.T) {
	t.Parallel()
	first := protocol.Ticket{Key: "AB-1", Title: "Export orders as CSV", Description: "For accounting."}
	twin := first
	twin.Key, twin.Done = "AB-2", true
	chosen, _ := relate(related.Export{Tickets: []protocol.Ticket{first, twin}}, 1)
	wantJSON(t, chosen[0].Related, `{"twins":[{"key":"AB-2","title":"Export orders as CSV","done":true,"excerpt":"For accounting.","score":0.999}]}`)
}

func TestASecretIsRedactedWhereverTheExcerptEnds(t *testing.T) {
	t.Parallel()
	for before := 1470; before < 1500; before++ {
		parent := protocol.Ticket{Key: "AB-2", Description: strings.Repeat("x", before) + " 4012 8888 8888 1881 and more after it"}
		chosen, _ := relate(related.Export{Tickets: []protocol.Ticket{{Key: "AB-1", Parent: "AB-2"}, parent}}, 1)
		if excerpt := chosen[0].Related.Parent.Excerpt; strings.Contains(excerpt, "4012") || len(excerpt) > 1504 {
			t.Fatalf("the excerpt has %d bytes, and ends in %s", len(excerpt), excerpt[before:])
		}
	}
}

func TestAPromptGetsNoScoresAndFewBlockers(t *testing.T) {
	t.Parallel()
	around := &protocol.Related{Twins: []protocol.Neighbour{{Key: "AB-9", Score: 0.9}, {Key: "AB-3", Score: 0.5}}}
	wantJSON(t, related.ForPrompt(around), `{"twins":[{"key":"AB-3"},{"key":"AB-9"}]}`)
	around.Blockers = make([]protocol.Neighbour, 25)
	if shown := related.ForPrompt(around); len(shown.Blockers) != 20 || shown.MoreBlockers != 5 || around.Twins[0].Score != 0.9 {
		t.Errorf("got %+v from %+v", shown, around)
	}
}

func TestCycles(t *testing.T) {
	t.Parallel()
	finished := blocked("F", "E")
	finished.Done = true
	_, survey := relate(related.Export{Tickets: []protocol.Ticket{
		blocked("A", "B"), blocked("B", "OUT", "C"), blocked("C", "D"), blocked("D", "C", "D"), blocked("E", "F", "GONE"), blocked("G", "A", "C"),
		finished, blocked("OUT", "A"), blocked("FAR", "AWAY"), blocked("AWAY", "FAR"),
	}}, 6)
	if want := [][]string{{"A", "B", "OUT"}, {"C", "D"}}; !reflect.DeepEqual(survey.Cycles, want) {
		t.Errorf("got %v, want %v", survey.Cycles, want)
	}
}

func TestOneLongCycle(t *testing.T) {
	t.Parallel()
	const size = 20_000
	var ring []protocol.Ticket
	for i := range size {
		ring = append(ring, blocked(fmt.Sprint("AB-", i), fmt.Sprint("AB-", (i+1)%size)))
	}
	if _, survey := relate(related.Export{Tickets: ring}, 3); len(survey.Cycles) != 1 || len(slices.Compact(survey.Cycles[0])) != size {
		t.Errorf("got %d cycles", len(survey.Cycles))
	}
}
