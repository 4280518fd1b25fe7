package terminal

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"agentfleet/protocol"
)

// Questions prints what waits for approval, whole, each with the commands that answer just that question.
func (s Screen) Questions(open []protocol.Approval, advise Advisor) {
	for i, question := range open {
		if i > 0 {
			s.Say("")
		}
		s.Say("%s asks to run %s", asker(question), subject(question))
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
		s.Say("%s %s for %s", done, subject(question), asker(question))
	}
}

func asker(question protocol.Approval) string {
	return question.Run + onlyIf(question.Key != "", " ("+visible(question.Key)+")")
}

func subject(question protocol.Approval) string {
	if question.Tool == "" {
		return "step " + question.Step
	}
	return visible(question.Tool) + " in step " + question.Step
}

// arguments prints a tool's arguments one to a line, with nothing left out and nothing invisible. Text
// of several lines keeps them, behind a bar so that none can pass for another argument.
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
		if !plainWord.MatchString(name) {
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

// visible spells out every character that leaves no mark, since a person approves what they see.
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
