package store

import (
	"context"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/chats"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Submission is what creating a single run and creating a batch have in common. The store fills in
// the Version, Snapshot and CreatedAt of their records.
type Submission struct {
	Snapshot *protocol.Snapshot
	Cap      protocol.Money
	// Budgets, if set, keeps the work out of a store that has lost the fleet's budgets.
	Budgets *accounts.BudgetSync
	// Idempotency and Chat are for a single run. Creating it is a txn.ErrConflict if the key is used or the chat has changed.
	Idempotency idempotency.Record
	Chat        *chats.Chat
}

// submit begins the change that creates a batch or a single run, and completes its origin.
func (s *Store) submit(ctx context.Context, id string, origin *protocol.Origin, submission Submission) (*change, error) {
	begin := s.DB.Begin
	if submission.Budgets != nil {
		begin = submission.Budgets.Begin
	}
	begun, err := begin(ctx)
	if err != nil {
		return nil, err
	}
	c := &change{Change: begun}
	c.NewWork, c.Replicated = true, true
	c.Expect(workKey(id), revisionField, "")
	c.SetInt(workKey(id), accounts.CapField, int64(submission.Cap))
	origin.Version, origin.CreatedAt = protocol.Version, c.Now.Truncate(time.Millisecond)
	origin.Snapshot, err = s.useSnapshot(ctx, c, submission.Snapshot)
	return c, err
}

// CreateRun stores a single run, on input or on a ticket. The run starts when it is next advanced.
func (s *Store) CreateRun(ctx context.Context, run protocol.Run, submission Submission, input string, ticket *protocol.Ticket) error {
	c, err := s.submit(ctx, run.ID, &run.Origin, submission)
	if err != nil {
		return err
	}
	c.createRun(run, protocol.RunState{Status: protocol.Pending}, ticket)
	c.Set(workKey(run.ID), inputField, input)
	c.Set(workKey(run.ID), lifecycleField, string(protocol.WorkRunning))
	idempotency.Put(c.Change, submission.Idempotency, run.ID)
	if chat := submission.Chat; chat != nil {
		c.SetInt(workKey(run.ID), accounts.CapSpentField, int64(chat.Spent))
		accounts.SetCapChanges(c.Change, workKey(run.ID), chat.CapChanges)
		chats.OpenTurn(c.Change, chat, (&Run{Run: run, Input: input}).Turn(), run.Recall)
	}
	c.activate(run.ID)
	c.List(runsKey, run.Team, run.ID, c.Now)
	c.setTimer(Timer{Run: run.ID}, sweeperDelay)
	return s.commit(ctx, c)
}

// createRun returns the size of the stored ticket.
func (c *change) createRun(run protocol.Run, state protocol.RunState, ticket *protocol.Ticket) int {
	key := workKey(run.ID)
	c.SetInt(key, revisionField, 1)
	txn.SetJSON(c.Change, key, recordField, run)
	txn.SetJSON(c.Change, key, stateField, state)
	if ticket != nil || run.AfterBatch {
		c.listTicketRun(run)
	}
	if ticket == nil {
		return 0
	}
	text := txn.Encode(c.Change, ticket)
	c.Set(key, ticketField, text)
	return len(text)
}

// listTicketRun lists an overview under the empty key, so that a later scan finds its writes as it finds a ticket's. It
// leaves out an evaluation's runs, since they would crowd out the scans among which such writes are looked for.
func (c *change) listTicketRun(run protocol.Run) {
	if run.Evaluation == "" {
		c.List(ticketRunsKey(run.Key), run.Team, run.ID, run.CreatedAt)
	}
}
