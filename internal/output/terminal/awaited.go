package terminal

import (
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Awaited prints the calls that wait for provider batches after a blank line, or nothing if none does. The noun is
// "batch", "run" or "evaluation". For a ticket's run it is "batch", since the run shows what its whole batch awaits.
func (s Screen) Awaited(noun string, work protocol.Summary) {
	headline, details := humanize.Awaited(noun, work)
	if headline == "" {
		return
	}
	s.Say("\n%s", headline)
	for _, detail := range details {
		s.Say("  %s", sanitize.Line(detail, 0))
	}
}
