package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"agentfleet/protocol"
)

// Damage says why the run's hash cannot be read. It is nil for a sound run. A damaged run has its ID, and whatever else could be decoded.
func (r *Run) Damage() error { return r.Stored.Err }

// RunsToList is Runs for a list, which also has the damaged runs, since one of them must not hide the others.
func (s *Store) RunsToList(ctx context.Context, ids []string) ([]*Run, error) {
	runs, err := s.readRuns(ctx, ids)
	if err == nil {
		err = s.readStandings(ctx, runs)
	}
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(runs, func(run *Run) bool { return run.Damage() == nil && !run.Work.Lifecycle.Visible() }), nil
}

// Unreadable describes a damaged run as a ticket that has failed. It is named by its id if its key is lost too.
func (r *Run) Unreadable() protocol.TicketResult {
	ticket := cmp.Or(r.Ticket, &protocol.Ticket{})
	return protocol.TicketResult{
		Key: cmp.Or(r.Key, ticket.Key, r.ID), Title: ticket.Title, Status: protocol.Failed, Error: fmt.Sprintf("run %s is unreadable: %v", r.ID, r.Damage()),
	}
}
