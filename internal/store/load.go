package store

import (
	"context"
	"errors"
	"strconv"
	"time"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

const (
	// chunkTickets and chunkBytes keep one transaction short, since the store runs one transaction at a time. In an old
	// embedded store each ticket's lists are on pages of their own, and a commit has all of those in memory at once.
	chunkTickets = 100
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
	// batched is set if the runs' calls go in provider batches.
	batched bool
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
	return &Load{store: s, batch: batch, clock: txn.ClockAt(c.Now), chunk: c, batched: batch.UsesProviderBatches(submission.Snapshot)}, nil
}

// Add appends a ticket that is to run, with the corrections that stand for it and the ids of the attachments that apply to it.
func (l *Load) Add(ctx context.Context, ticket protocol.Ticket, scan *protocol.Scan, corrections protocol.Corrections, attached ...int) error {
	run := l.nextRun(ticket, scan)
	l.chunk.correct(run.ID, corrections)
	run.Attached = attached
	return l.addPending(ctx, run, ticket)
}

// AddCase appends one repeat of an evaluation's case.
func (l *Load) AddCase(ctx context.Context, next protocol.Case, attached ...int) error {
	run := l.nextRun(next.Ticket, nil)
	run.Expect, run.Attached = next.Expect, attached
	return l.addPending(ctx, run, next.Ticket)
}

func (l *Load) addPending(ctx context.Context, run protocol.Run, ticket protocol.Ticket) error {
	l.chunk.awaitAdmission(run)
	l.bytes += l.chunk.createRun(run, protocol.RunState{Status: protocol.Pending}, &ticket)
	return l.added(ctx)
}

// Skip appends a ticket that is only counted. earlier is the latest run on the ticket, or nil.
func (l *Load) Skip(ctx context.Context, ticket protocol.Ticket, reason string, earlier *Run) error {
	run := l.nextRun(ticket, nil)
	run.SkipReason = reason
	l.skipped++
	l.chunk.Count(workKey(run.Batch), countField+string(protocol.Skipped), 1)
	if earlier != nil && earlier.Batch != "" && earlier.Team == run.Team && earlier.State.Status.Ended() {
		if ref, fits := l.chunk.referenceTo(earlier, &ticket); fits {
			ref.SkipReason = &reason
			l.chunk.refer(run.ID, ref, earlier)
			return l.added(ctx)
		}
	}
	l.bytes += l.chunk.createRun(run, protocol.RunState{Status: protocol.Skipped}, &ticket)
	return l.added(ctx)
}

func (l *Load) nextRun(ticket protocol.Ticket, scan *protocol.Scan) protocol.Run {
	l.pos++
	return protocol.Run{
		Origin: l.batch.Origin, ID: protocol.TicketRunID(l.batch.ID, l.pos), Batch: l.batch.ID,
		Key: ticket.Key, Project: ticket.Project, Scan: scan,
	}
}

// CreatedAt is the store's time when the batch was submitted.
func (l *Load) CreatedAt() time.Time { return l.batch.CreatedAt }

// added commits the chunk if it is full.
func (l *Load) added(ctx context.Context) error {
	if l.tickets++; l.tickets < chunkTickets && l.bytes < chunkBytes {
		return nil
	}
	l.chunk.SetInt(workKey(l.batch.ID), loadedField, l.clock.Now().UnixMicro())
	l.chunk.Index(timersKey, l.batch.ID, l.clock.Now().Add(protocol.LoadTimeout))
	return l.flush(ctx)
}

// Loaded is what is known of a batch only after its last ticket.
type Loaded struct {
	Estimate *protocol.Estimate
	Redacted protocol.Screening
	Notices  []string
	Facts    protocol.Facts
	// Idempotency makes Start fail if its key has a record already.
	Idempotency idempotency.Record
}

// Start commits the rest of the tickets and lets the batch run, in one transaction.
func (l *Load) Start(ctx context.Context, loaded Loaded) error {
	l.addStart(loaded)
	return l.flush(ctx)
}

// StartWith has the batch start in the transaction in which another one does, so that no crash leaves one without the other.
func (l *Load) StartWith(other *Load, loaded Loaded) {
	l.addStart(loaded)
	l.addTotal()
	other.chunk.Include(l.chunk.Change)
}

func (l *Load) addStart(loaded Loaded) {
	c, id := l.chunk, l.batch.ID
	c.Now, c.Replicated = l.clock.Now(), true
	l.batch.Estimate, l.batch.Redacted, l.batch.Notices = loaded.Estimate, loaded.Redacted, loaded.Notices
	idempotency.Put(c.Change, loaded.Idempotency, id)
	batchdata.PutFacts(c.Change, id, loaded.Facts)
	if l.skipped < int64(l.pos) {
		c.Set(workKey(id), newResultsField, "1")
	}
	if l.batched && int64(l.pos)-l.skipped-l.reused > 1 {
		c.Set(workKey(id), pilotField, "1")
	}
	if l.reused > 0 && !l.batch.DryRun {
		c.SetInt(workKey(id), replacingField, 1)
	}
	txn.SetJSON(c.Change, workKey(id), recordField, l.batch)
	c.Set(workKey(id), lifecycleField, string(protocol.WorkRunning))
	c.Set(workKey(id), pipelineField, l.batch.Pipeline)
	counters.Runs(c.Change, telemetry.Runs, l.batch.Origin, protocol.Skipped, l.skipped)
	counters.Runs(c.Change, telemetry.Runs, l.batch.Origin, protocol.Completed, l.reused)
	c.activate(id)
	c.List(batchesKey, l.batch.Team, id, c.Now)
	c.addEvent(id, protocol.Event{Status: protocol.Running})
	c.setTimer(Timer{Batch: id}, 0)
}

func (l *Load) addTotal() {
	l.chunk.SetInt(workKey(l.batch.ID), totalField, int64(l.pos))
	l.chunk.Count(workKey(l.batch.ID), revisionField, 1)
}

func (l *Load) flush(ctx context.Context) error {
	l.addTotal()
	err := l.store.commit(ctx, l.chunk)
	if errors.Is(err, txn.ErrConflict) {
		return protocol.Refuse(protocol.Unavailable, "the batch was dropped while its tickets were arriving, or a result that it reuses changed; submit it again")
	}
	l.chunk = newChange(l.clock.Now())
	l.chunk.NewWork = true
	l.chunk.expectLifecycle(l.batch.ID, protocol.WorkLoading)
	// A failover may lose the latest chunks, and a batch must not start with tickets missing.
	l.chunk.Expect(workKey(l.batch.ID), totalField, strconv.Itoa(l.pos))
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
