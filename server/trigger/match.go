package trigger

import (
	"context"

	"agentfleet/config"
	"agentfleet/internal/language/condition"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// match is firingOf for a trigger that may have obstacles.
func (r *Runner) match(t config.Trigger, budgets protocol.Budgets, kind protocol.Trigger, event protocol.Occurrence) (*protocol.Firing, error) {
	if problems := r.obstacles(t, budgets); len(problems) > 0 {
		return nil, problems
	}
	return r.firingOf(t, kind, event)
}

// firingOf gives the firing that an event calls for, or nil if it does not meet the trigger's condition.
func (r *Runner) firingOf(t config.Trigger, kind protocol.Trigger, event protocol.Occurrence) (*protocol.Firing, error) {
	if t.Condition.Given() {
		test, err := condition.OnEvent(t.Condition.Value)
		if err != nil {
			return nil, err
		}
		if met, err := test.Match(event); err != nil || !met {
			return nil, err
		}
	}
	firing := &protocol.Firing{Name: t.Name, Team: t.Team, By: shorten(sanitize.Line(event.Sender, 0), maxSender), Fired: protocol.Fired{Trigger: kind}}
	if t.Batch == nil {
		if firing.Ticket = r.screened(t, event.Ticket); event.Ticket == nil {
			firing.Text = event.Text
		}
	}
	return firing, nil
}

// recordFailure stores a failure that came before the firing had an outbox task.
func (r *Runner) recordFailure(ctx context.Context, name string, cause error) {
	// The failure is logged even if it cannot be stored.
	_ = r.outbox.RecordFiring(ctx, *r.failure(name, false, cause))
}
