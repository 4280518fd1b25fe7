package terminal

import (
	"fmt"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// Transcripts prints every message, call and approval of a run's steps, whole.
func (s Screen) Transcripts(transcripts []protocol.Transcript) {
	for _, transcript := range transcripts {
		attempt := 0
		for _, entry := range transcript.Settled() {
			if entry.Attempt != attempt {
				attempt = entry.Attempt
				s.Say("\nStep %s, attempt %d", transcript.Step, attempt)
			}
			s.entry(entry)
		}
	}
}

func (s Screen) entry(entry protocol.Entry) {
	switch use := entry.Tool; {
	case use != nil:
		s.Say("  tool %s at %s, %s in %s:", visible(use.Tool), use.Place, use.Outcome, humanize.Milliseconds(use.DurationMS))
		s.arguments(use.Arguments)
		if output := entry.ToolOutput(); output != "" {
			s.Say("  result:")
			s.quote(output)
		}
	case entry.Check != nil && entry.Message == nil:
		s.Say("  check: %s", visible(humanize.Check(entry.Check)))
		s.quote(entry.Check.Output)
	case entry.Message != nil:
		s.Say("  %s:", entry.Message.Role)
		s.quote(entry.Message.Text)
		for _, call := range entry.Message.ToolCalls {
			s.detail("  ", "wants", visible(call.Name+" "+call.Arguments))
		}
	case entry.Question != nil:
		s.Say("  question %s, to run %s", entry.Question.ID, action(*entry.Question))
		s.arguments(entry.Question.Arguments)
	case entry.Decision != nil:
		result, detail := describeDecision(*entry.Decision)
		s.Say("  question %s, %s %s %s", entry.Decision.Approval, result, when(entry.Decision.At), visible(detail))
	default:
		if note := humanize.Note(entry); note != "" {
			s.Say("  %s", visible(note))
		}
	}
	if entry.Call != nil {
		s.detail("  ", "call", callLine(*entry.Call))
	}
}

func callLine(c protocol.Call) string {
	line := fmt.Sprintf("%s, %d tokens in, %d out, %s, %s", c.Model, c.Prompt(), c.Output, c.Cost, humanize.Milliseconds(c.DurationMS))
	if note := callNote(c); note != "" {
		line += "; " + note
	}
	return line
}

func callNote(c protocol.Call) string {
	if c.Estimated {
		return "estimated" + onlyIf(c.Error != "", ": "+c.Error)
	}
	return c.Error
}

// Prompt is what a dry run would have sent to a model.
type Prompt struct {
	// Key is the ticket's, if there is one.
	Key    string `json:"key,omitempty"`
	Step   string `json:"step"`
	System string `json:"system"`
	User   string `json:"user"`
}

// Prompts picks the first request of each step that called a model.
func Prompts(key string, transcripts []protocol.Transcript) []Prompt {
	prompts := []Prompt{}
	for _, transcript := range transcripts {
		prompt := Prompt{Key: key, Step: transcript.Step}
		for _, entry := range transcript.Entries {
			if entry.Message == nil {
				continue
			}
			if entry.Message.Role == protocol.RoleSystem {
				prompt.System = entry.Message.Text
			}
			if entry.Message.Role == protocol.RoleUser {
				prompt.User = entry.Message.Text
				prompts = append(prompts, prompt)
				break
			}
		}
	}
	return prompts
}

// Prompts prints the prompts of a dry run.
func (s Screen) Prompts(prompts []Prompt) {
	for _, prompt := range prompts {
		s.Say("The prompt of step %s%s", prompt.Step, onlyIf(prompt.Key != "", " for "+prompt.Key))
		s.Say("  system:")
		s.quote(prompt.System)
		s.Say("  user:")
		s.quote(prompt.User)
		s.Say("")
	}
}
