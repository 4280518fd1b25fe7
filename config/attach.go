package config

import (
	"cmp"
	"errors"
	"fmt"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

const mostPriority = 1_000_000_000

// Attachment is an entry of attach. Its Step has an Agent, and a Name only if its author gave one.
type Attachment struct {
	Step      Step
	Mode      protocol.Mode
	Timing    protocol.Timing
	Priority  int
	Inject    bool
	Condition Text
	Tickets   []string
}

var attachmentShape = shape{
	keys: []string{
		"agent", "name", "mode", "timing", "priority", "inject", "condition", "tickets", "input", "retry", "on_error", "fallback", "budget",
	},
	misplaced: map[string]string{
		"prompt": inlineAdvice, "system_prompt": inlineAdvice, "model": bindAdvice,
		"when":           "choose the moment with timing, and the tickets with condition",
		"tool":           "only agents are attached; give the agent the tool in its own file",
		"tools":          "an agent's tools go in its own file",
		"output_schema":  "an attached agent's schema goes in its own file",
		"max_iterations": "an agent's limits go in its own file",
	},
}

func (s *stepReader) attachments(v value) []Attachment {
	items := v.items("an attachment")
	if len(items) > protocol.MaxAttachments {
		v.refuse("attach is over the limit of %d agents", protocol.MaxAttachments)
		return nil
	}
	var attachments []Attachment
	for _, item := range items {
		attachments = append(attachments, s.attachment(item.record(attachmentShape)))
	}
	return attachments
}

func (s *stepReader) attachment(r record) Attachment {
	noted := len(r.problems)
	a := Attachment{
		Step: Step{
			Position: r.position(), Name: s.name(r.get("name")), Agent: r.need("agent").agentName(),
			Input: r.get("input").input(), Retry: r.get("retry").retry(), Budget: r.get("budget").budget(),
		},
		Mode:      cmp.Or(protocol.Mode(r.get("mode").word().Value), protocol.ModeHook),
		Timing:    protocol.Timing(r.get("timing").word().Value),
		Priority:  int(r.get("priority").count(-mostPriority, mostPriority)),
		Inject:    r.get("inject").flag(false),
		Condition: r.get("condition").filled(),
	}
	a.Step.OnError, a.Step.Fallback = readOnError(r)
	tickets := r.get("tickets")
	for _, key := range tickets.names("a ticket's key") {
		a.Tickets = append(a.Tickets, key.Value)
	}
	if len(r.problems) > noted || len(r.explained) > 0 {
		return a
	}
	if _, written := r.entry("tickets"); written && len(a.Tickets) == 0 {
		tickets.refuse("tickets is empty; list keys, or leave it out to attach the agent to every ticket")
	}
	if err := a.Check(); err != nil {
		r.refuse("%v", err)
	}
	return a
}

// Check returns an error if the mode or timing is unknown, or if another key is not allowed with the mode.
func (a Attachment) Check() error {
	switch a.Mode {
	case protocol.ModeHook:
	case protocol.ModeParallel, protocol.ModeStandalone, protocol.ModeAutonomous:
		if a.Timing != "" || a.Inject {
			return fmt.Errorf("timing and inject are for hooks; leave them out with mode %s", a.Mode)
		}
		if a.Mode == protocol.ModeParallel && a.Step.OnError == protocol.OnErrorFail {
			return errors.New("a parallel agent never fails its run; leave out on_error: fail")
		}
		return nil
	default:
		return fmt.Errorf("mode cannot be %s%s", quoted(string(a.Mode)),
			suggest.Hint(string(a.Mode), []string{"hook", "parallel", "standalone", "autonomous"}))
	}
	switch a.Timing {
	case protocol.BeforeAll, protocol.BeforeEach, protocol.AfterEach, protocol.AfterAll:
		return nil
	case "":
		return errors.New("a hook needs timing: before_all, before_each, after_each or after_all")
	}
	return fmt.Errorf("timing cannot be %s%s", quoted(string(a.Timing)),
		suggest.Hint(string(a.Timing), []string{"before_all", "before_each", "after_each", "after_all"}))
}
