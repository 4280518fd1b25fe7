package web

import (
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// awaitedPart is the calls that wait for provider batches, in the terminal's words.
type awaitedPart struct {
	Headline string
	Details  []string
}

func awaited(noun string, work protocol.Summary) (part awaitedPart) {
	part.Headline, part.Details = humanize.Awaited(noun, work)
	return part
}
