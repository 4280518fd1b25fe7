package trigger

import (
	"errors"
	"fmt"

	"agentfleet/config"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/screen"
	"agentfleet/protocol"
)

var errRestricted = errors.New("include_restricted: true lets the trigger run on it")

// screened gives an event's ticket without its secrets and restricted text. The service screens a ticket
// too, but the outbox stores it before that, and a trigger's input turns it into plain text.
func (r *Runner) screened(t config.Trigger, subject *protocol.Ticket) *protocol.Ticket {
	if subject == nil {
		return nil
	}
	pass := screen.Pass{Screen: screen.New(r.Settings.Redact), IncludeRestricted: t.IncludeRestricted}
	return new(pass.Ticket(protocol.BatchTicket{Ticket: *subject}).Ticket)
}

// checkRestriction returns errRestricted for a ticket that the trigger may not run on.
func checkRestriction(t config.Trigger, subject *protocol.Ticket) error {
	if subject == nil || t.IncludeRestricted || ticket.Restriction(*subject) == "" {
		return nil
	}
	return fmt.Errorf("%s is not sent to a model, since %s; %w", subject.Key, ticket.Restriction(*subject), errRestricted)
}
