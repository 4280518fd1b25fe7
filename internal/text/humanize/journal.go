package humanize

import (
	"fmt"
	"strings"
	"time"

	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Write describes a tool's write on one line: `OPS-7, step post: notify {"text":"Ready"} (done 2026-03-02 09:30 UTC)`.
func Write(write protocol.ToolWrite) string {
	const keyWidth, callWidth = 40, 300
	place, outcome := "step "+write.Step, "done"
	if write.Key != "" {
		place = sanitize.Line(write.Key, keyWidth) + ", " + place
	}
	if write.Outcome == protocol.ToolUnknown {
		outcome = "outcome unknown,"
	}
	call := sanitize.Line(write.Tool+" "+protocol.ReadableJSON(write.Arguments), callWidth)
	return fmt.Sprintf("%s: %s (%s %s)", place, call, outcome, minute(write.At))
}

// Writes lists the first few of count writes, each on an indented line.
func Writes(first []protocol.ToolWrite, count int) string {
	lines := make([]string, 0, len(first)+1)
	for _, write := range first {
		lines = append(lines, "  "+Write(write))
	}
	if more := count - len(first); more > 0 {
		lines = append(lines, "  and "+Number(more)+" more")
	}
	return strings.Join(lines, "\n")
}

// SettleAdvice names the two commands that record whether a write happened.
func SettleAdvice(run, write string) string {
	return fmt.Sprintf("run `agentfleet run settle %s --write %s --happened` or `agentfleet run settle %[1]s --write %[2]s --did-not-happen`", run, write)
}

// Note describes a transcript entry that says how its step continued. It is empty for a message, a call, a tool use or
// an approval.
func Note(entry protocol.Entry) string {
	switch {
	case entry.Rewind != nil && entry.Rewind.Messages == 0:
		return fmt.Sprintf("Attempt %d started afresh, since the saved turns were refused again.", entry.Attempt)
	case entry.Rewind != nil:
		return fmt.Sprintf("Attempt %d went on from the first %s of the conversation that attempt %d began.",
			entry.Attempt, Count(entry.Rewind.Messages, "message"), entry.Rewind.Conversation)
	case entry.TooLong:
		return "The conversation is too long for the model, so a retry starts afresh."
	case entry.Refused != nil:
		return fmt.Sprintf("The conversation was refused after %s.", Count(entry.Refused.Messages, "message"))
	case entry.Restart:
		return "A retry had this step run again from its start."
	case entry.Verdict != nil:
		return Verdict(*entry.Verdict)
	}
	return ""
}

// Verdict gives "ana said on 2026-03-02 09:30 UTC that write post.1 happened."
func Verdict(verdict protocol.Verdict) string {
	outcome, end := "did not happen", "."
	if verdict.Happened {
		outcome = "happened"
	}
	if verdict.Reason != "" {
		end = ": " + verdict.Reason
	}
	return fmt.Sprintf("%s said on %s that write %s %s%s", verdict.By, minute(verdict.At), verdict.Write, outcome, end)
}

func minute(at time.Time) string { return at.UTC().Format("2006-01-02 15:04 MST") }

// ToolFailures reads "2 tool calls failed (last: files.read: ...)". It is empty if none failed.
func ToolFailures(f protocol.ToolFailures) string {
	if f.Failed == 0 {
		return ""
	}
	return fmt.Sprintf("%s failed (last: %s)", Count(f.Failed, "tool call"), f.Last)
}
