package source

import (
	"fmt"

	"agentfleet/protocol"
)

// Gather holds tickets that came from a tracker's API to the same rules as a file's.
func Gather(format string, tickets []protocol.Ticket, notices []string) (File, error) {
	into := newCollector()
	into.file.Format = format
	for _, notice := range notices {
		into.notice(notice)
	}
	for i, t := range tickets {
		if err := into.add(onLine(i+1), t); err != nil {
			return File{}, fmt.Errorf("%s: %w", t.Key, err)
		}
	}
	return into.finish(format), nil
}
