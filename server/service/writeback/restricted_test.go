package writeback

import (
	"strings"
	"testing"

	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

func TestACommentBuiltOnRestrictedOnesSaysSoBeforeItIsPosted(t *testing.T) {
	t.Parallel()
	o := newFixture(t, trackertest.New(t, trackertest.Cloud, 1))
	subject := protocol.Ticket{Key: o.site.Key(1), URL: o.site.Page(1), Comments: []protocol.Comment{{Body: "Wait for legal."}}}
	if write := o.scanOf(subject, "Blocked."); write.Detail != "" {
		t.Errorf("an open comment gave %q", write.Detail)
	}
	subject.Comments[0].Restricted = true
	if write := o.scanOf(subject, "Blocked."); !strings.Contains(write.Detail, "restricted comments") {
		t.Errorf("a restricted comment gave %q", write.Detail)
	}
}
