package tracker

import (
	"errors"
	"fmt"
	"testing"

	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

func TestAPartOfATicketIsMadeWholeByTheConfiguredTracker(t *testing.T) {
	onEach(t, 1, func(t *testing.T, s *trackertest.Server) {
		for i := range 25 {
			s.Say(1, "backend-1", fmt.Sprint("note ", i))
		}
		other, trackers := trackertest.New(t, s.Kind, 1), New(s.Getenv(), Options{})
		part := protocol.Ticket{
			Key: s.Key(1), Title: "A ticket", URL: other.Page(1), Comments: []protocol.Comment{{Body: "note 24"}, {Body: "not listed yet"}},
		}
		whole, err := trackers.Fetch(t.Context(), part)
		if err != nil || len(whole.Comments) != 26 || whole.Comments[0].Body != "note 0" || whole.Comments[25].Body != "not listed yet" {
			t.Errorf("got %+v, %v", whole, err)
		}
		part.Title = "Something else entirely"
		if _, err := trackers.Fetch(t.Context(), part); !errors.Is(err, ErrNotSetUp) {
			t.Errorf("another site's ticket with the same key: %v", err)
		}
		if _, err := trackers.Fetch(t.Context(), protocol.Ticket{Key: "../myself"}); !errors.Is(err, ErrNotSetUp) {
			t.Errorf("a key that is a path: %v", err)
		}
		if _, err := trackers.Fetch(t.Context(), protocol.Ticket{Key: s.Key(2)}); !hasStatus(err, 404) {
			t.Errorf("a missing ticket: %v", err)
		}
		if len(other.Requests()) > 0 {
			t.Errorf("the ticket's own address got %v", other.Requests())
		}
	})
}

func TestACommentIsKnownInAnotherMarkupAndTimeZone(t *testing.T) {
	delivered := protocol.Comment{Author: "Ann", Date: "2026-12-01T10:00:00.120+0100", Body: "*Now*"}
	if !sameComment(delivered, protocol.Comment{Author: "Ann", Date: "2026-12-01T09:00:00.120+0000", Body: "Now"}) ||
		sameComment(delivered, protocol.Comment{Author: "Ann", Date: "2026-12-01T10:00:00.120+0000", Body: "Later"}) {
		t.Error("comments are not told apart by author and moment")
	}
}
