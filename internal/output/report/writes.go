package report

import (
	"cmp"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

func (r Report) writesTitle() string {
	if r.hasChanges {
		return "Pull requests and comments"
	}
	return "Comments and labels"
}

// writeKinds is in the order of the report, with the writes that went wrong first.
var writeKinds = []struct {
	status protocol.WriteStatus
	label  string
}{
	{protocol.WriteFailed, "Failed to post"},
	{protocol.WriteUnknown, "Sent, with no answer"},
	{protocol.WritePosting, "Being posted"},
	{protocol.WriteStaged, "Staged, not posted"},
	{protocol.WritePosted, "Posted"},
	{protocol.WriteRejected, "Rejected"},
	{protocol.WriteSuperseded, "Replaced by a later scan"},
}

// writeOutcome lists the tickets whose writes had the same status and cause.
type writeOutcome struct {
	Title string
	// The failure's Error is empty unless the writes went wrong.
	failure
}

func (s *survey) addWrite(t *protocol.TicketView) {
	if t.Write == nil {
		return
	}
	status, cause := t.Write.Status, ""
	if status.WentWrong() {
		cause = t.Write.Detail
	}
	if s.written[status] == nil {
		s.written[status] = &failureGroups{}
	}
	s.written[status].add(t, cause)
	s.hasChanges = s.hasChanges || t.Write.Kind == protocol.WriteChange
}

func (s *survey) countWrites(match func(protocol.WriteStatus) bool) (count int) {
	for status, alike := range s.written {
		if match(status) {
			count += alike.tickets
		}
	}
	return count
}

func (r Report) writes() (groups []writeOutcome) {
	for _, kind := range writeKinds {
		for _, same := range cmp.Or(r.written[kind.status], &failureGroups{}).sorted() {
			groups = append(groups, writeOutcome{withCount(kind.label, len(same.Keys)), same})
		}
	}
	return groups
}

// applyCommand is empty if nothing is left to post.
func (r Report) applyCommand() string {
	if r.countWrites(protocol.WriteStatus.Open) > 0 {
		return r.command("batch", "apply", r.ID)
	}
	return ""
}

// writeBanners warns that posts went wrong, so that a reader does not assume that every ticket has its comment.
func (r Report) writeBanners() []banner {
	wrong := r.countWrites(protocol.WriteStatus.WentWrong)
	if wrong == 0 {
		return nil
	}
	what := "The tracker has not confirmed the comments or labels of "
	if r.hasChanges {
		what = "Nothing has confirmed the pull requests or comments of "
	}
	return []banner{{Title: "Posting failed.", Text: what + humanize.Count(wrong, "ticket") + "."}}
}

func (m markdown) writeWrites() {
	for i, g := range m.writes() {
		if i == 0 {
			m.block("## " + m.writesTitle())
		}
		if m.block("**%s:** %s", g.Title, allKeys(g.Keys)); g.Error != "" {
			m.block("%s", sanitize.MarkdownQuote(g.Error))
		}
	}
	if command := m.applyCommand(); command != "" {
		m.block("Review and post what is left with %s.", sanitize.MarkdownCode(command))
	}
}

func (t text) writeWrites() {
	groups := t.writes()
	for i, g := range groups[:min(len(groups), rowsShown)] {
		if i == 0 {
			t.heading(t.writesTitle())
		}
		if t.whole(1, g.Title+": "+sanitize.List(g.Keys, keysShown)); strings.TrimSpace(g.Error) != "" {
			t.brief(2, 4, g.Error)
		}
	}
	t.more(1, len(groups), rowsShown)
	if command := t.applyCommand(); command != "" {
		t.whole(1, "Review and post: "+command)
	}
}
