// Package outbox stores what the triggers have yet to do, and how far their schedules have been followed. A task is
// added in the transaction that gives rise to it, and any dispatcher may lease it.
package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// dueKey is a sorted set of the ids of tasks, by when they are due.
const dueKey = "errands"

// taskKey is a hash of a protocol.OutboxTask and the token of its lease.
func taskKey(id string) string { return "errand:" + id }

const (
	bodyField  = "body"
	tokenField = "revision"
)

// Outbox is safe for concurrent use, by any number of processes.
type Outbox struct{ DB *txn.DB }

// Add puts a task in the outbox, due at once.
func Add(c *txn.Change, task protocol.OutboxTask) (id string) {
	task.ID, task.Since = strings.ToLower(rand.Text()), c.Now
	txn.SetJSON(c, taskKey(task.ID), bodyField, task)
	c.Index(dueKey, task.ID, c.Now)
	return task.ID
}

// Receipt stands for a delivery that must count only once.
type Receipt struct {
	Key string
	// Life is how long the receipt is kept, as for idempotency.Mark.
	Life time.Duration
}

// Received reports whether any of the receipts is stored.
func (o Outbox) Received(ctx context.Context, receipts []Receipt) (bool, error) {
	for _, receipt := range receipts {
		if at, err := idempotency.MarkedAt(ctx, o.DB, receipt.Key); err != nil || !at.IsZero() {
			return !at.IsZero(), err
		}
	}
	return false, nil
}

// Receive adds tasks together with their receipts. It adds nothing, and reports false, if any receipt is stored already.
func (o Outbox) Receive(ctx context.Context, receipts []Receipt, tasks ...protocol.OutboxTask) (fresh bool, _ error) {
	c, err := o.DB.Begin(ctx)
	if err != nil {
		return false, err
	}
	c.NewWork, c.Replicated = true, true
	for _, receipt := range receipts {
		idempotency.ExpectUnmarked(c, receipt.Key)
		idempotency.Mark(c, receipt.Key, receipt.Life)
	}
	for _, task := range tasks {
		Add(c, task)
	}
	err = o.DB.Commit(ctx, c)
	return err == nil, txn.IgnoreConflict(err)
}

// Task is leased by this process. Its methods return txn.ErrConflict once another process has claimed it.
type Task struct {
	protocol.OutboxTask

	db        *txn.DB
	id, token string
	clock     txn.Clock
}

// Claim leases up to limit tasks that are due. Each is due again when its lease expires.
func (o Outbox) Claim(ctx context.Context, limit int, lease time.Duration) (claimed []*Task, _ error) {
	due, err := o.DB.Due(ctx, dueKey, limit)
	for _, member := range due {
		if task, err := o.claim(ctx, member, lease); err == nil {
			claimed = append(claimed, task)
		} else if !errors.Is(err, txn.ErrConflict) {
			return claimed, err
		}
	}
	return claimed, err
}

func (o Outbox) claim(ctx context.Context, due engine.Member, lease time.Duration) (*Task, error) {
	key := taskKey(due.Name)
	f, now, err := o.DB.Listed(ctx, dueKey, due, engine.Hash{Key: key})
	if err != nil {
		return nil, err
	}
	c := txn.NewChange(now)
	task := &Task{OutboxTask: txn.Decode[protocol.OutboxTask](f, bodyField), db: o.DB, id: due.Name, token: rand.Text(), clock: txn.ClockAt(now)}
	// Neither a new task nor a deleted one has a token, so the guard on the body tells them apart.
	c.Expect(key, bodyField, f.Text(bodyField))
	c.Expect(key, tokenField, f.Text(tokenField))
	c.Set(key, tokenField, task.token)
	c.Index(dueKey, task.id, c.Now.Add(lease))
	// A damaged task is leased too, so that it does not block the tasks behind it.
	return task, errors.Join(o.DB.Commit(ctx, c), f.Err)
}

// Age is the time since the task was added, by the store's clock.
func (t *Task) Age() time.Duration { return t.clock.Now().Sub(t.Since) }

func (t *Task) change(record *protocol.FiringRecord) *txn.Change {
	c := txn.NewChange(t.clock.Now())
	c.Expect(taskKey(t.id), tokenField, t.token)
	recordFiring(c, record)
	return c
}

// Renew extends the lease. It may be called while the task's fields are being changed.
func (t *Task) Renew(ctx context.Context, lease time.Duration) error {
	c := t.change(nil)
	c.Index(dueKey, t.id, c.Now.Add(lease))
	return t.db.Commit(ctx, c)
}

// Later saves the task's fields and ends its lease. The task is due again after the gap. The record may be nil.
func (t *Task) Later(ctx context.Context, gap time.Duration, record *protocol.FiringRecord) error {
	c := t.change(record)
	c.Set(taskKey(t.id), tokenField, rand.Text())
	txn.SetJSON(c, taskKey(t.id), bodyField, t.OutboxTask)
	c.Index(dueKey, t.id, c.Now.Add(gap))
	return t.db.Commit(ctx, c)
}

// Done deletes the task. The record may be nil.
func (t *Task) Done(ctx context.Context, record *protocol.FiringRecord) error {
	c := t.change(record)
	c.Write(engine.Delete{Key: taskKey(t.id)})
	c.Remove(dueKey, t.id)
	return t.db.Commit(ctx, c)
}
