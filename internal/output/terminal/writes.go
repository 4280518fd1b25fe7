package terminal

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Preview prints everything that a write would post. For the lines of a change, it gives the command that shows them.
func (s Screen) Preview(w protocol.Write, program Command) {
	s.Say("%s  %s", sanitize.Line(cmp.Or(w.Key, w.Run), 0), sanitize.Line(w.Title, widestLast))
	s.detail("", "to", w.Target)
	s.detail("", "problem", w.Problem)
	s.detail("", string(w.Status), w.Detail)
	s.detail("", "labels", strings.Join(w.Labels, ", "))
	if w.Comment != "" {
		s.Say("")
		s.quote(w.Comment)
	}
	if w.Change != nil {
		s.detail("", "branch", w.Change.Branch+", "+humanize.Base(w.Change.Base))
		s.detail("", "diff", program.With("run", "diff", w.Run).String())
		s.Say("")
		s.changedFiles(w.Change.Files)
		s.Say("")
		s.quote(w.PullRequest.Title + "\n\n" + w.PullRequest.Body)
	}
	s.Say("")
}

// Writes prints a list of writes.
func (s Screen) Writes(writes iter.Seq[protocol.Write]) {
	t := newTable("RUN", "BY", "PIPELINE", "TICKET", "KIND", "STATUS", "TITLE OR ERROR")
	printRows(s, t, writes, func(w protocol.Write) []string {
		return []string{w.Run, owner(w.Owner), w.Pipeline, w.Key, string(w.Kind), string(w.Status), cmp.Or(w.Detail, w.Title)}
	})
}

// WriteOutcome prints one line on what became of a write.
func (s Screen) WriteOutcome(w protocol.Write) {
	s.Say("%s  %s", sanitize.Line(cmp.Or(w.Key, w.Run), 0), sanitize.Line(writeState(&w.WriteState), 0))
}

func writeState(state *protocol.WriteState) string {
	if state == nil {
		return ""
	}
	return strings.TrimSuffix(string(state.Status)+": "+state.Detail, ": ")
}

// WriteCounts words the numbers of writes by status, such as "2 posted, 1 failed".
func WriteCounts(counts map[protocol.WriteStatus]int) string {
	var parts []string
	for _, status := range []protocol.WriteStatus{
		protocol.WritePosted, protocol.WriteSuperseded, protocol.WriteRejected, protocol.WriteFailed,
		protocol.WriteUnknown, protocol.WritePosting, protocol.WriteStaged,
	} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	return strings.Join(parts, ", ")
}
