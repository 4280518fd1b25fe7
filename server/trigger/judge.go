package trigger

import (
	"context"

	"agentfleet/config"
	"agentfleet/internal/language/condition"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// judge is firingOf for a trigger that may not be fit to fire.
func (s *Service) judge(t config.Trigger, budgeted bool, way protocol.Trigger, event protocol.Occurrence) (*protocol.Firing, error) {
	if problems := s.obstacles(t, budgeted); len(problems) > 0 {
		return nil, problems
	}
	return s.firingOf(t, way, event)
}

// firingOf gives the firing that an event calls for, or nil if it does not meet the trigger's condition.
func (s *Service) firingOf(t config.Trigger, way protocol.Trigger, event protocol.Occurrence) (*protocol.Firing, error) {
	if t.Condition.Given() {
		test, err := condition.OnEvent(t.Condition.Value)
		if err != nil {
			return nil, err
		}
		if met, err := test.Match(event); err != nil || !met {
			return nil, err
		}
	}
	firing := &protocol.Firing{Name: t.Name, By: shorten(sanitize.Line(event.Sender, 0), maxSender), Fired: protocol.Fired{Trigger: way}}
	if t.Batch == nil {
		if firing.Ticket = s.screened(t, event.Ticket); event.Ticket == nil {
			firing.Text = event.Text
		}
	}
	return firing, nil
}

// noteFailure records a failure that came before there was an errand.
func (s *Service) noteFailure(ctx context.Context, name string, cause error) {
	// It is in the log either way.
	_ = (outbox.Outbox{DB: s.Store.DB}).RecordFiring(ctx, *s.failure(name, false, cause))
}
