package store

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

const (
	// chunkTickets and chunkBytes keep one transaction short, since the store runs nothing beside it.
	chunkTickets = 500
	chunkBytes   = 4 << 20
	// abandonedAfter is how long a load may stand still before it is deleted.
	abandonedAfter = 10 * time.Minute
)

// Load is a batch whose tickets are arriving. Nothing runs, and users see nothing, until Start.
type Load struct {
	store *Store
	batch protocol.Batch
	clock clock
	// chunk holds what has not been committed.
	chunk        *change
	tickets, pos int
	bytes        int
	// skipped and reused runs have ended already. They count once the batch starts.
	skipped, reused int64
}

// LoadBatch begins a batch. It writes nothing yet.
func (s *Store) LoadBatch(ctx context.Context, batch protocol.Batch, submission Submission) (*Load, error) {
	c, err := s.submit(ctx, batch.ID, &batch.Origin, submission)
	if err != nil {
		return nil, err
	}
	c.setInt(workKey(batch.ID), revisionField, 1)
	c.set(workKey(batch.ID), gateField, string(protocol.WorkLoading))
	c.set(workKey(batch.ID), recordField, encode(c, batch))
	return &Load{store: s, batch: batch, clock: clockAt(c.now), chunk: c}, nil
}

// Add appends a ticket that is to run, or to be skipped, with the ids of the attachments that apply to it.
func (l *Load) Add(ctx context.Context, ticket protocol.BatchTicket, scan *protocol.Scan, attached ...int) error {
	c, run, status := l.chunk, l.nextRun(ticket.Ticket, scan), protocol.Pending
	run.Attached = attached
	if ticket.Skip {
		status = protocol.Skipped
		l.skipped++
		c.count(workKey(run.Batch), countField+string(status), 1)
	} else {
		c.enlist(run.ID)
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
	l.chunk.setInt(workKey(l.batch.ID), loadedField, l.clock.now().UnixMicro())
	l.chunk.index(dueKey, l.batch.ID, l.clock.now().Add(abandonedAfter))
	return l.flush(ctx)
}

// Claim makes Start take an idempotency key, and fail if it is taken. Call it after the last ticket.
func (l *Load) Claim(claim Claim) { l.chunk.claim(claim, l.batch.ID) }

// Notice adds to the batch's notices. Call it before Start.
func (l *Load) Notice(notices []string) { l.batch.Notices = append(l.batch.Notices, notices...) }

// Redacted records what was taken out of the tickets. Call it before Start.
func (l *Load) Redacted(counts protocol.Screening) { l.batch.Redacted = counts }

// Start commits the rest of the tickets and lets the batch run, in one transaction.
func (l *Load) Start(ctx context.Context, estimate *protocol.Estimate) error {
	c, id := l.chunk, l.batch.ID
	c.now, c.Replicated = l.clock.now(), true
	l.batch.Estimate = estimate
	c.set(workKey(id), recordField, encode(c, l.batch))
	c.set(workKey(id), gateField, string(protocol.WorkRunning))
	c.set(workKey(id), pipelineField, l.batch.Pipeline)
	c.tallyRuns(telemetry.Runs, l.batch.Origin, protocol.Skipped, l.skipped)
	c.tallyRuns(telemetry.Runs, l.batch.Origin, protocol.Completed, l.reused)
	c.activate(id)
	c.index(batchesKey, id, c.now)
	c.event(id, protocol.Event{Status: protocol.Running})
	c.remind(Timer{Batch: id}, 0)
	return l.flush(ctx)
}

func (l *Load) flush(ctx context.Context) error {
	key := workKey(l.batch.ID)
	l.chunk.setInt(key, totalField, int64(l.pos))
	l.chunk.count(key, revisionField, 1)
	err := l.store.commit(ctx, l.chunk)
	if errors.Is(err, ErrConflict) {
		return protocol.Refuse(protocol.Unavailable, "the batch was dropped while its tickets were arriving; submit it again")
	}
	l.chunk = newChange(l.clock.now())
	l.chunk.NewWork = true
	l.chunk.expect(key, gateField, string(protocol.WorkLoading))
	// A failover may lose the latest chunks, and a batch must not start with a hole in it.
	l.chunk.guard(engine.Equal{Key: key, Field: totalField, Value: encode(l.chunk, l.pos)})
	l.tickets, l.bytes = 0, 0
	return err
}

// Discard has what was loaded deleted. If it fails, that happens after abandonedAfter.
func (l *Load) Discard(ctx context.Context) error {
	c := newChange(l.clock.now())
	c.passGate(l.batch.ID, protocol.WorkLoading, protocol.WorkPurging)
	c.remind(Timer{Batch: l.batch.ID}, 0)
	if err := l.store.commit(ctx, c); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}
