package trigger

import (
	"context"
	"strings"

	"agentfleet/config"
	"agentfleet/internal/output/report"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// runInput gives the text or the ticket for a firing's single run. If the trigger has an input, the event's content goes into it.
func (r *Runner) runInput(ctx context.Context, t config.Trigger, firing protocol.Firing) (input string, _ *protocol.Ticket, err error) {
	switch {
	case firing.Batch != "":
		if input, err = r.reportOf(ctx, service.Trigger(firing.Team), firing.Batch); err != nil {
			return "", nil, err
		}
	case firing.Ticket == nil:
		input = firing.Text
	case !t.Input.Given():
		return "", firing.Ticket, nil
	default:
		input = ticket.Text(*firing.Ticket)
	}
	template, problems := service.ParseTriggerInput(t.Input)
	if len(problems) > 0 {
		return "", nil, problems
	}
	input, err = template.Fill(input)
	return input, nil, err
}

// needsText reports whether a trigger's single run would have nothing to work on without the event's text.
func needsText(t config.Trigger) bool {
	template, _ := service.ParseTriggerInput(t.Input)
	return t.Batch == nil && (!t.Input.Given() || template.ReadsEvent())
}

func inputProblems(t config.Trigger) config.Problems {
	template, problems := service.ParseTriggerInput(t.Input)
	if t.Kind == config.OnSchedule && template.ReadsEvent() {
		problems.Add(t.Input.Locate("${"), "a schedule has no event, so ${input} would be empty; take it out")
	}
	return problems
}

func (r *Runner) reportOf(ctx context.Context, who service.Principal, id string) (string, error) {
	batch, err := r.Service.SpoolBatch(ctx, who, id)
	if err != nil {
		return "", err
	}
	defer batch.Close()
	var text inputText
	err = report.New(batch, report.Program).Markdown(&text)
	return strings.Join(text.parts, ""), err
}

// inputText refuses a text as soon as it is too long for a run's input.
type inputText struct {
	parts []string
	bytes int
}

func (t *inputText) Write(part []byte) (int, error) {
	if t.bytes += len(part); t.bytes > protocol.MaxInputBytes {
		t.parts = nil
		return 0, protocol.Refuse(protocol.TooLarge, "the batch's report is over the limit of %d MiB for an input; split the batch", protocol.MaxInputBytes>>20)
	}
	t.parts = append(t.parts, string(part))
	return len(part), nil
}
