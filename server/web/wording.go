package web

import (
	"regexp"
	"strings"

	"agentfleet/protocol"
)

// Notices and errors are worded once, and stored, for the terminal and the pages alike. Some end in advice that is of
// use only at a terminal, which the pages leave out.
var (
	// flagAdvice matches a notice's clause that names a flag or a command.
	flagAdvice = regexp.MustCompile("(?:[;,] | \\()(?:[^;,()]* )?(?:--[a-z]|`agentfleet )[^;()]*\\)?")
	// commandAdvice matches only the sentence that a worker adds, since the rest of an error may be a tool's own words.
	commandAdvice = regexp.MustCompile("\\. (?:Check whether it did, and|If it needs what \\S+ answered,|It failed at this turn before,) [^`]*`agentfleet run .*`$")
)

// noticeText is a notice without its advice for the terminal.
func noticeText(notice string) string {
	return strings.Replace(flagAdvice.ReplaceAllString(notice, ""), "--model has no effect", "the chosen model has no effect", 1)
}

// errorText is an error without its command. A run's page has a form or a button for what each command does.
func errorText(message string) string { return commandAdvice.ReplaceAllString(message, ".") }

// startedFrom completes the phrase "started from". The TriggeredBy of a trigger's work is the trigger's name.
func startedFrom(work protocol.Summary) string {
	switch work.Trigger {
	case protocol.TriggerSchedule, protocol.TriggerWebhook:
		return "the " + string(work.Trigger) + " " + work.TriggeredBy
	case protocol.TriggerSlack:
		return "the Slack command " + work.TriggeredBy
	case protocol.TriggerEvent:
		return "the trigger " + work.TriggeredBy
	case protocol.TriggerCLI:
		return "a terminal"
	case protocol.TriggerUI:
		return "the browser"
	default:
		return "the API"
	}
}
