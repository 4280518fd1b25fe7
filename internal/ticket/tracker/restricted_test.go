package tracker

import (
	"testing"

	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/tracker/trackertest"
)

func TestAServiceDesksInternalCommentsAreMarked(t *testing.T) {
	t.Parallel()
	for _, kind := range []trackertest.Kind{trackertest.Cloud, trackertest.DataCenter} {
		s := trackertest.New(t, kind, 1)
		s.Say(1, "support-1", "For the customer")
		s.Say(1, "support-1", "For the team")
		s.Edit(1, func(issue *trackertest.Issue) { issue.ServiceDesk, issue.Comments[1].Internal = true, true })
		tickets, err := read(t, s, selection.Filter{})
		if err != nil {
			t.Fatal(err)
		}
		if comments := tickets[0].Comments; len(comments) != 2 || comments[0].Restricted || !comments[1].Restricted {
			t.Errorf("%s gave %+v", kind, comments)
		}
	}
}
