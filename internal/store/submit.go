package store

import (
	"context"
	"time"

	"agentfleet/protocol"
)

// Submission is what creating a single run and creating a batch have in common. The store fills in
// the Version, Snapshot and CreatedAt of their records.
type Submission struct {
	Snapshot *protocol.Snapshot
	Cap      protocol.Money
	// Budgets, if set, keeps the work out of a store that has lost the fleet's budgets.
	Budgets *BudgetKeeper
	// Claim and Chat are for a single run. Creating it is an ErrConflict if the key is taken or the chat has changed.
	Claim Claim
	Chat  *Chat
}

// submit begins the change that creates an owner, and completes its origin.
func (s *Store) submit(ctx context.Context, id string, origin *protocol.Origin, submission Submission) (*change, error) {
	fleet, now, err := s.readHash(ctx, fleetKey, epochField)
	if err != nil {
		return nil, err
	}
	c := newChange(now)
	if submission.Budgets != nil {
		if err := submission.Budgets.guard(ctx, c, fleet.text(epochField)); err != nil {
			return nil, err
		}
	}
	c.NewWork, c.Replicated = true, true
	c.expect(workKey(id), revisionField, "")
	c.setInt(workKey(id), capField, int64(submission.Cap))
	origin.Version, origin.Snapshot = protocol.Version, c.useSnapshot(submission.Snapshot)
	origin.CreatedAt = c.now.Truncate(time.Millisecond)
	return c, nil
}

// CreateRun stores a single run, on input or on a ticket. It starts when it is next advanced.
func (s *Store) CreateRun(ctx context.Context, run protocol.Run, submission Submission, input string, ticket *protocol.Ticket) error {
	c, err := s.submit(ctx, run.ID, &run.Origin, submission)
	if err != nil {
		return err
	}
	c.createRun(run, protocol.RunState{Status: protocol.Pending}, ticket)
	c.set(workKey(run.ID), inputField, input)
	c.set(workKey(run.ID), gateField, string(protocol.WorkRunning))
	c.claim(submission.Claim, run.ID)
	if submission.Chat != nil {
		c.openTurn(submission.Chat, run, input)
	}
	c.activate(run.ID)
	c.index(runsKey, run.ID, c.now)
	c.remind(Timer{Run: run.ID}, handOver)
	return s.commit(ctx, c)
}

// createRun returns the size of the stored ticket.
func (c *change) createRun(run protocol.Run, state protocol.RunState, ticket *protocol.Ticket) int {
	key := workKey(run.ID)
	c.setInt(key, revisionField, 1)
	c.set(key, recordField, encode(c, run))
	c.set(key, stateField, encode(c, state))
	if ticket == nil {
		return 0
	}
	c.index(ticketRunsKey(run.Key), run.ID, run.CreatedAt)
	text := encode(c, ticket)
	c.set(key, ticketField, text)
	return len(text)
}
