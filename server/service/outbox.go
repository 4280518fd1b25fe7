package service

import (
	"context"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// The records that an Outbox takes and returns.
type (
	// OutboxTask is a task that this process has claimed.
	OutboxTask = outbox.Task
	// Receipt stands for a delivery that must count only once.
	Receipt = outbox.Receipt
	// TriggerState is the stored state of all triggers.
	TriggerState = outbox.Triggers
)

// ErrConflict means that another process has claimed the task, or has moved the schedule first.
var ErrConflict = txn.ErrConflict

// Outbox is the triggers' storage: their tasks, receipts and schedules, and the facts that keep work from starting twice.
type Outbox struct {
	outbox.Outbox
	store *store.Store
}

// Outbox returns the triggers' storage. It needs the admin role, since a task in the outbox starts work for any team.
func (s *Service) Outbox(_ context.Context, who Principal) (Outbox, error) {
	if err := who.Require(protocol.Admin); err != nil {
		return Outbox{}, err
	}
	return Outbox{Outbox: outbox.Outbox{DB: s.store.DB}, store: s.store}, nil
}

// StartedWork returns the id of the work that was submitted with a team's idempotency key, or "" if there is none.
func (o Outbox) StartedWork(ctx context.Context, team, key string) (string, error) {
	record, err := idempotency.Get(ctx, o.DB, team, key)
	return record.Work, err
}

// Chain returns the names of the triggers that led to a batch, in the order in which they fired.
func (o Outbox) Chain(ctx context.Context, batch string) ([]string, error) {
	stored, err := o.store.Batch(ctx, batch)
	if err != nil {
		return nil, err
	}
	return stored.Chain, nil
}

// LabelledAt returns the time at which agentfleet last began to put a label on a ticket, or zero.
func (o Outbox) LabelledAt(ctx context.Context, ticket, label string) (time.Time, error) {
	return posting.LabelledAt(ctx, o.DB, ticket, label)
}
