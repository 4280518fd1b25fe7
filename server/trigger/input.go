package trigger

import (
	"context"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/dispatcher/flow"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/output/report"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// subjectOf gives what a firing's single run works on: what the event brought, within the trigger's input if it has one.
func (s *Service) subjectOf(ctx context.Context, t config.Trigger, firing protocol.Firing) (input string, _ *protocol.Ticket, err error) {
	switch {
	case firing.Batch != "":
		if input, err = s.reportOf(ctx, firing.Batch); err != nil {
			return "", nil, err
		}
	case firing.Ticket == nil:
		input = firing.Text
	case !t.Input.Given():
		return "", firing.Ticket, nil
	default:
		input = ticket.Text(*firing.Ticket)
	}
	input, err = fillInput(t.Input, input)
	return input, nil, err
}

// fillInput puts what the event brought at ${input}, or else at the end.
func fillInput(written config.Text, brought string) (string, error) {
	template, problems := plan.TriggerInput(written)
	switch {
	case len(problems) > 0:
		return "", problems
	case len(template) == 0:
		return brought, nil
	case !readsEvent(template) && brought != "":
		template = append(template, protocol.Part{Text: "\n\n"}, protocol.Part{Source: protocol.SourceInput})
	}
	return flow.Scope{State: flow.State{Input: brought}}.Fill(template)
}

func readsEvent(template protocol.Template) bool {
	return slices.ContainsFunc(template, func(part protocol.Part) bool { return part.Source == protocol.SourceInput })
}

// needsText reports whether a trigger's single run would have nothing to work on without the event's text.
func needsText(t config.Trigger) bool {
	template, _ := plan.TriggerInput(t.Input)
	return t.Batch == nil && (!t.Input.Given() || readsEvent(template))
}

func inputFaults(t config.Trigger) config.Problems {
	template, problems := plan.TriggerInput(t.Input)
	if t.Kind == config.OnSchedule && readsEvent(template) {
		problems.Add(t.Input.Locate("${"), "a schedule has no event, so ${input} would be empty; take it out")
	}
	return problems
}

func (s *Service) reportOf(ctx context.Context, id string) (string, error) {
	batch, err := s.Fleet.GetBatch(ctx, service.Trigger, id)
	if err != nil {
		return "", err
	}
	if batch.Tickets, err = s.Fleet.BatchTickets(ctx, service.Trigger, id, protocol.Page{Limit: batch.Counts.Total}); err != nil {
		return "", err
	}
	var text strings.Builder
	err = report.New(batch, report.Program).Markdown(&text)
	return text.String(), err
}
