package terminal

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Questions prints each pending approval in full, with the commands that answer that approval alone.
func (s Screen) Questions(open iter.Seq[protocol.Approval], advise Advisor) {
	gap := ""
	for question := range open {
		fmt.Fprint(s, gap)
		gap = "\n"
		s.Say("%s asks to run %s", requester(question), action(question))
		s.detail("  ", "started", onlyIf(owner(question.Owner) != "", "by "+owner(question.Owner)))
		s.arguments(question.Arguments)
		s.Say("  To reject it, or to approve it:\n  %s\n  %s",
			advise.Work("run", "reject", question.Run, "--question", question.ID),
			advise.Work("run", "approve", question.Run, "--question", question.ID))
	}
}

// Decided prints the questions that a decision has answered.
func (s Screen) Decided(approved bool, answered []protocol.Approval) {
	done := "Rejected"
	if approved {
		done = "Approved"
	}
	for _, question := range answered {
		s.Say("%s %s for %s", done, action(question), requester(question))
	}
}

func requester(question protocol.Approval) string {
	return question.Run + onlyIf(question.Key != "", " ("+visible(question.Key)+")")
}

func action(question protocol.Approval) string {
	if question.Tool == "" {
		return "step " + question.Step
	}
	return visible(question.Tool) + " in step " + question.Step
}

// arguments prints a tool's arguments, one to a line, with nothing left out and nothing invisible. Each line of a
// multi-line text starts with a bar, so that no such line can look like another argument.
func (s Screen) arguments(arguments json.RawMessage) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(arguments, &fields) != nil {
		s.quote(visible(string(arguments)))
		return
	}
	if len(fields) == 0 {
		s.Say("    with no arguments")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		label := name
		if !humanize.IsPlain(name) {
			label = strconv.Quote(name)
		}
		var text string
		if json.Unmarshal(fields[name], &text) != nil || !strings.Contains(text, "\n") {
			s.Say("    %s: %s", label, visible(protocol.ReadableJSON(fields[name])))
			continue
		}
		s.Say("    %s:", label)
		for line := range strings.Lines(text) {
			s.Say("      | %s", visible(strings.TrimSuffix(line, "\n")))
		}
	}
}

// visible spells out every invisible character, because a person can approve only what they see.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\t' || unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
