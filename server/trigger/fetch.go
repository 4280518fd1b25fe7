package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/ticket/related"
	"agentfleet/internal/ticket/screen"
	"agentfleet/internal/ticket/submit"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
)

// deliveryFetchTimeout is short, since the tracker waits for its webhook's answer during the fetch.
const deliveryFetchTimeout = 5 * time.Second

// fetchTicket replaces a firing's partial ticket with the whole one, its parent and blockers included. If no tracker is set up, a ticket that lacks only
// details is used as it came, with a notice.
func (r *Runner) fetchTicket(ctx context.Context, t config.Trigger, firing *protocol.Firing) error {
	if firing.Ticket == nil || firing.Gap == "" || checkRestriction(t, firing.Ticket) != nil {
		return nil //nolint:nilerr // A restricted ticket is not fetched, and is refused when its firing is submitted.
	}
	trackers := tracker.New(r.Getenv, tracker.Options{MaxWait: trackerMaxWait})
	whole, err := trackers.Fetch(ctx, *firing.Ticket)
	switch {
	case err == nil:
		alone := []protocol.BatchTicket{{Ticket: whole}}
		export := related.Export{Tickets: []protocol.Ticket{whole}, Screen: screen.New(r.Settings.Redact), IncludeRestricted: t.IncludeRestricted}
		_, notices := submit.RelateLive(ctx, trackers, export, alone)
		firing.Ticket, firing.Notices = r.screened(t, &alone[0].Ticket), append(firing.Notices, notices...)
	case errors.Is(err, tracker.ErrNotSetUp) && firing.Gap == protocol.GapDetails:
		firing.Notices = append(firing.Notices, fmt.Sprintf(
			"The event may lack comments on %s, and the names of custom fields. They were not fetched, since %v.", firing.Ticket.Key, err))
	default:
		return unfetched(firing.Ticket, err)
	}
	return nil
}

// fetchForConditions replaces an event's ticket if it lacks fields that a condition may read.
func (r *Runner) fetchForConditions(ctx context.Context, triggers []config.Trigger, event *trackerEvent) error {
	if event.gap != protocol.GapFields || !slices.ContainsFunc(triggers, testsTicket) {
		return nil
	}
	return r.fetchNow(ctx, event)
}

// fetchBeforeStoring gives a firing the whole ticket if the event does not show whether it is restricted, so that the
// outbox gets none of a restricted ticket's text. If the fetch fails, the comments are dropped, and a later fetch brings them.
func (r *Runner) fetchBeforeStoring(ctx context.Context, t config.Trigger, event *trackerEvent, firing *protocol.Firing) {
	if event.gap != protocol.GapFields || firing.Ticket == nil || t.IncludeRestricted {
		return
	}
	if !event.asked {
		_ = r.fetchNow(ctx, event) // The firing's own fetch reports a failure.
	}
	if firing.Ticket = r.screened(t, event.Ticket); event.gap != "" {
		firing.Ticket.Comments = nil
	}
}

func (r *Runner) fetchNow(ctx context.Context, event *trackerEvent) error {
	event.asked = true
	ctx, cancel := context.WithTimeout(ctx, deliveryFetchTimeout)
	defer cancel()
	whole, err := tracker.New(r.Getenv, tracker.Options{}).Fetch(ctx, *event.Ticket)
	switch {
	case err == nil:
		event.Ticket, event.gap = &whole, ""
	case !errors.Is(err, tracker.ErrNotSetUp):
		return unfetched(event.Ticket, err)
	}
	return nil
}

func testsTicket(t config.Trigger) bool { return strings.Contains(t.Condition.Value, "ticket") }

func unfetched(part *protocol.Ticket, cause error) error {
	return fmt.Errorf("the event has only a part of %s, and the rest cannot be fetched: %w", part.Key, cause)
}
