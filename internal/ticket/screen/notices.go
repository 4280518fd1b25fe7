package screen

import (
	"fmt"
	"strings"

	"agentfleet/internal/text/sanitize"
)

// A batch's notices are read with every view of the batch, so those from its source are bounded.
const (
	maxNotices     = 20
	maxNoticeBytes = 1000
)

// Notices gives the notices from reading a source as they may be stored: the first few, each on one short line, and
// without the secrets that they may quote.
func (s Screen) Notices(notices []string) (kept []string) {
	for _, notice := range notices[:min(len(notices), maxNotices)] {
		// The cut comes last, since half of a secret is not recognised.
		line := sanitize.Line(s.Text(notice), 0)
		if len(line) > maxNoticeBytes {
			line = strings.ToValidUTF8(line[:maxNoticeBytes], "") + "…"
		}
		if line != "" {
			kept = append(kept, line)
		}
	}
	if more := len(notices) - maxNotices; more > 0 {
		kept = append(kept, fmt.Sprintf("further notices about the tickets were left out: %d", more))
	}
	return kept
}
