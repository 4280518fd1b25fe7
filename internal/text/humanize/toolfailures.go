package humanize

import (
	"fmt"

	"agentfleet/protocol"
)

// ToolFailures reads "2 tool calls failed (last: files.read: ...)". It is empty if none failed.
func ToolFailures(f protocol.ToolFailures) string {
	if f.Failed == 0 {
		return ""
	}
	return fmt.Sprintf("%s failed (last: %s)", Count(f.Failed, "tool call"), f.Last)
}
