package store

import (
	"context"
	"errors"
	"strconv"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

const (
	// chunkTickets and chunkBytes keep one transaction short, since the store runs one transaction at a time.
	chunkTickets = 500
	chunkBytes   = 4 << 20
)

// Load is a batch whose tickets are arriving. Nothing runs, and users see nothing, until Start.
type Load struct {
	store *Store
	batch protocol.Batch
	clock txn.Clock
	// chunk holds what has not been committed.
	chunk        *change
	tickets, pos int
	bytes        int
	// skipped and reused runs have ended already. They are added to the fleet's counters when the batch starts.
	skipped, reused int64
}

// LoadBatch begins a batch. It writes nothing yet.
func (s *Store) LoadBatch(ctx context.Context, batch protocol.Batch, submission Submission) (*Load, error) {
	c, err := s.submit(ctx, batch.ID, &batch.Origin, submission)
	if err != nil {
		return nil, err
	}
	c.SetInt(workKey(batch.ID), revisionField, 1)
	c.Set(workKey(batch.ID), lifecycleField, string(protocol.WorkLoading))
	txn.SetJSON(c.Change, workKey(batch.ID), recordField, batch)
	return &Load{store: s, batch: batch, clock: txn.ClockAt(c.Now), chunk: c}, nil
}

// Add appends a ticket that is to run, or to be skipped, with the ids of the attachments that apply to it.
func (l *Load) Add(ctx context.Context, ticket protocol.BatchTicket, scan *protocol.Scan, attached ...int) error {
	c, run, status := l.chunk, l.nextRun(ticket.Ticket, scan), protocol.Pending
	run.Attached = attached
	if ticket.Skip {
		status = protocol.Skipped
		l.skipped++
		c.Count(workKey(run.Batch), countField+string(status), 1)
	} else {
		c.awaitAdmission(run)
	}
	l.bytes += c.createRun(run, protocol.RunState{Status: status}, &ticket.Ticket)
	return l.added(ctx)
}

func (l *Load) nextRun(ticket protocol.Ticket, scan *protocol.Scan) protocol.Run {
	l.pos++
	return protocol.Run{
		Origin: l.batch.Origin, ID: protocol.TicketRunID(l.batch.ID, l.pos), Batch: l.batch.ID,
		Key: ticket.Key, Project: ticket.Project, Scan: scan,
	}
}

// added commits the chunk if it is full.
func (l *Load) added(ctx context.Context) error {
	if l.tickets++; l.tickets < chunkTickets && l.bytes < chunkBytes {
		return nil
	}
	l.chunk.SetInt(workKey(l.batch.ID), loadedField, l.clock.Now().UnixMicro())
	l.chunk.Index(timersKey, l.batch.ID, l.clock.Now().Add(protocol.LoadTimeout))
	return l.flush(ctx)
}

// UseKey makes Start store an idempotency record, and fail if the key has one already. Call it after the last ticket.
func (l *Load) UseKey(record idempotency.Record) { idempotency.Put(l.chunk.Change, record, l.batch.ID) }

// Notice adds to the batch's notices. Call it before Start.
func (l *Load) Notice(notices []string) { l.batch.Notices = append(l.batch.Notices, notices...) }

// Redacted records what was taken out of the tickets. Call it before Start.
func (l *Load) Redacted(counts protocol.Screening) { l.batch.Redacted = counts }

// Start commits the rest of the tickets and lets the batch run, in one transaction.
func (l *Load) Start(ctx context.Context, estimate *protocol.Estimate) error {
	c, id := l.chunk, l.batch.ID
	c.Now, c.Replicated = l.clock.Now(), true
	l.batch.Estimate = estimate
	txn.SetJSON(c.Change, workKey(id), recordField, l.batch)
	c.Set(workKey(id), lifecycleField, string(protocol.WorkRunning))
	c.Set(workKey(id), pipelineField, l.batch.Pipeline)
	counters.Runs(c.Change, telemetry.Runs, l.batch.Origin, protocol.Skipped, l.skipped)
	counters.Runs(c.Change, telemetry.Runs, l.batch.Origin, protocol.Completed, l.reused)
	c.activate(id)
	c.Index(batchesKey, id, c.Now)
	c.addEvent(id, protocol.Event{Status: protocol.Running})
	c.setTimer(Timer{Batch: id}, 0)
	return l.flush(ctx)
}

func (l *Load) flush(ctx context.Context) error {
	key := workKey(l.batch.ID)
	l.chunk.SetInt(key, totalField, int64(l.pos))
	l.chunk.Count(key, revisionField, 1)
	err := l.store.commit(ctx, l.chunk)
	if errors.Is(err, txn.ErrConflict) {
		return protocol.Refuse(protocol.Unavailable, "the batch was dropped while its tickets were arriving; submit it again")
	}
	l.chunk = newChange(l.clock.Now())
	l.chunk.NewWork = true
	l.chunk.expectLifecycle(l.batch.ID, protocol.WorkLoading)
	// A failover may lose the latest chunks, and a batch must not start with tickets missing.
	l.chunk.Expect(key, totalField, strconv.Itoa(l.pos))
	l.tickets, l.bytes = 0, 0
	return err
}

// Discard has the sweeper delete what was loaded. If Discard fails, the sweeper does so after protocol.LoadTimeout.
func (l *Load) Discard(ctx context.Context) error {
	c := newChange(l.clock.Now())
	c.transition(l.batch.ID, protocol.WorkLoading, protocol.WorkPurging)
	c.setTimer(Timer{Batch: l.batch.ID}, 0)
	return txn.IgnoreConflict(l.store.commit(ctx, c))
}
