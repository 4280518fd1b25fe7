package ticket_test

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

var ownComment = protocol.Comment{Body: "Acceptance criteria:\n- none yet\n\nagentfleet:0123456789abcdef"}

func unscanned() protocol.Ticket {
	return protocol.Ticket{Key: "A-1", Title: "Export", Labels: []string{"api", "web"}, Comments: []protocol.Comment{{Date: "9:00", Body: "Why?"}}}
}

func TestFingerprintIgnoresWhatIsNotTheWork(t *testing.T) {
	later := unscanned()
	later.Comments = []protocol.Comment{{Date: "10:00", Body: "Why?"}, ownComment}
	later.URL = "https://example.com/browse/A-1"
	slices.Reverse(later.Labels)
	for _, name := range []string{
		"Updated", "updated_at", "Updated At (UTC)", "Changed Date", "lastViewed", "Last Viewed", "Atualizado(a)", "Dernier affichage", "Watchers",
		"Seguidores", "watches", "Comment Count", "Custom field ([CHART] Date of First Response)", "Custom field (Time to resolution)",
		"Champs personnalisés (Rank)", "SLA Status",
	} {
		ticket.SetExtra(&later, name, "changed")
	}
	ticket.SetExtra(&later, "customfield_1", "0|i000on:")
	ticket.SetExtra(&later, "customfield_2", "10000_*:*_2_*:*_6107")
	ticket.SetExtra(&later, "customfield_3", "2026-04-18T18:25:51.523+0700")
	if ticket.Fingerprint(later) != ticket.Fingerprint(unscanned()) {
		t.Errorf("the fingerprint changed with:\n%s", ticket.Text(later))
	}
}

func TestFingerprintSeesEveryEdit(t *testing.T) {
	seen := map[string]bool{ticket.Fingerprint(unscanned()): true}
	for i, edit := range []func(*protocol.Ticket){
		func(t *protocol.Ticket) { t.Title = "x" },
		func(t *protocol.Ticket) { t.Description = "x" },
		func(t *protocol.Ticket) { t.Status = "x" },
		func(t *protocol.Ticket) { t.Type = "x" },
		func(t *protocol.Ticket) { t.Assignee = "x" },
		func(t *protocol.Ticket) { t.Priority = "x" },
		func(t *protocol.Ticket) { t.Sprints = []string{"x"} },
		func(t *protocol.Ticket) { t.Labels = []string{"api web"} },
		func(t *protocol.Ticket) { t.Comments[0].Body = "x" },
		func(t *protocol.Ticket) { ticket.SetExtra(t, "Due date", "2026-04-18") },
		func(t *protocol.Ticket) { ticket.SetExtra(t, "customfield_4", "Given a cart") },
	} {
		edited := unscanned()
		edit(&edited)
		if seen[ticket.Fingerprint(edited)] {
			t.Errorf("edit %d goes unseen", i)
		}
		seen[ticket.Fingerprint(edited)] = true
	}
}

func TestOwnCommentsReachNeitherModelNorLint(t *testing.T) {
	scanned := unscanned()
	scanned.Comments = append(scanned.Comments, ownComment)
	if text := ticket.Text(scanned); text != ticket.Text(unscanned()) || !strings.Contains(text, "Why?") {
		t.Errorf("got %s", text)
	}
	if got := ticket.Lint(scanned, nil); !slices.Equal(got, ticket.Lint(unscanned(), nil)) {
		t.Errorf("got %v", got)
	}
}
