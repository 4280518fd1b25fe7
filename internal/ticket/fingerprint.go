package ticket

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"agentfleet/protocol"
)

// Fingerprint is a hash of what a ticket says about the work. It stays the same when agentfleet comments,
// when time passes, and when someone views, watches or reorders the ticket.
func Fingerprint(t protocol.Ticket) string {
	hash := sha256.New()
	// Each value is quoted, so that its text cannot look like the boundary between two values.
	fmt.Fprintf(hash, "%q %q %q\n",
		[]string{t.Key, t.Title, t.Description, t.Status, t.Type, t.Project, t.Assignee, t.Priority},
		slices.Sorted(slices.Values(t.Sprints)), slices.Sorted(slices.Values(t.Labels)))
	for _, f := range append(planningFields(t), usefulFields(t)...) {
		fmt.Fprintf(hash, "field %q %q\n", f.name, f.value)
	}
	// A comment's date is left out, because it depends on the language and time zone of the export.
	for _, comment := range othersComments(t) {
		fmt.Fprintf(hash, "comment %q %q\n", comment.Author, comment.Body)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// othersComments leaves out what agentfleet posted, so that a scan never judges its own last verdict.
func othersComments(t protocol.Ticket) []protocol.Comment {
	return slices.DeleteFunc(slices.Clone(t.Comments), func(c protocol.Comment) bool { return protocol.OwnComment(c.Body) })
}
