package tracker

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

func TestLabelsAreMadeValidAndOnlyAdded(t *testing.T) {
	onEach(t, 1, func(t *testing.T, s *trackertest.Server) {
		s.Edit(1, func(issue *trackertest.Issue) { issue.Labels = []string{"Kept"} })
		want := []string{"Kept", "needs-more-work", strings.Repeat("😀", 127)}
		if s.Kind == trackertest.GitHub {
			want = []string{"Kept", "needs more work", strings.Repeat("😀", 25)}
		}
		labels := []string{"kept", " needs\tmore, work", "Needs more work", " ", strings.Repeat("😀", 200)}
		post, err := New(s.Getenv(), Options{}).Prepare(protocol.Ticket{Key: s.Key(1)}, nil, labels, comment.Scan{})
		if err != nil {
			t.Fatal(err)
		}
		rest, err := post.Inspect(t.Context())
		if err == nil {
			err = rest.SendNext(t.Context())
		}
		if got := s.Issue(1).Labels; err != nil || !rest.Done() || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestATicketWithNoURLMustHaveTheTrackersTitle(t *testing.T) {
	onEach(t, 1, func(t *testing.T, s *trackertest.Server) {
		s.Edit(1, func(issue *trackertest.Issue) { issue.Title = "Fix the export of orders" })
		trackers := New(s.Getenv(), Options{})
		for title, same := range map[string]bool{
			"fix the EXPORT of orders.":           true,
			"[API] Fix the export of late orders": true,
			"Repair the export of orders":         true,
			"Export orders":                       true,
			"Update the docs":                     false,
			"Fix login":                           false,
			"Fix the crash at sign-in":            false,
			"The end, the start, the rest":        false,
		} {
			post, err := trackers.Prepare(protocol.Ticket{Key: s.Key(1), Title: title}, nil, []string{"ready"}, comment.Scan{})
			if err != nil {
				t.Fatal(err)
			}
			if _, err = post.Inspect(t.Context()); same != (err == nil) || !same && !strings.Contains(err.Error(), "may be another ticket") {
				t.Errorf("%q: got %v", title, err)
			}
		}
	})
}
