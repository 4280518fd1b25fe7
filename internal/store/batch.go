package store

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

const (
	// tendRunning and tendPaused are the gaps between looks at a batch. Tickets admit each other as
	// they end, so a look matters only after a crash.
	tendRunning = 2 * time.Second
	tendPaused  = 30 * time.Second
)

// Batch is all that is stored about a batch but its runs, from one state of the store.
type Batch struct {
	protocol.Batch
	Work    Work
	Counts  protocol.Counts
	Spend   protocol.Spend
	EndedAt time.Time
	// Reused counts the completed tickets that took an earlier result.
	Reused int
	// WasCancelled stays set when a retry takes the batch up again.
	WasCancelled bool

	waiting  int
	revision string
	toldAt   string
	loadedAt time.Time
}

// Batch reads one batch.
func (s *Store) Batch(ctx context.Context, id string) (*Batch, error) {
	if protocol.IsRun(id) {
		return nil, protocol.Refuse(protocol.NotFound, "%s is a run, not a batch; use `agentfleet run` for it", id)
	}
	if !protocol.IsBatch(id) {
		return nil, notFound("batch", id)
	}
	batch, err := s.readBatch(ctx, id)
	if err == nil && !batch.Work.Lifecycle.Visible() {
		return nil, notFound("batch", id)
	}
	return batch, err
}

// LatestBatches reads a page of batches, newest first.
func (s *Store) LatestBatches(ctx context.Context, page protocol.Page) ([]*Batch, error) {
	ids, err := s.readRange(ctx, engine.Range{Key: batchesKey, Offset: page.Offset, Limit: page.Limit, Descending: true})
	if err != nil {
		return nil, err
	}
	var batches []*Batch
	for _, id := range ids {
		batch, err := s.readBatch(ctx, id)
		if err != nil {
			return nil, err
		}
		if batch.Work.Lifecycle.Visible() {
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

func (s *Store) readBatch(ctx context.Context, id string) (*Batch, error) {
	reading, err := s.read(ctx, batchQueries(id)...)
	if err != nil {
		return nil, err
	}
	f := fieldsOf(reading.Answers[0])
	batch := decodeBatch(id, f, reading)
	return batch, f.err
}

func batchQueries(id string) []engine.Query {
	return []engine.Query{engine.Hash{Key: workKey(id)}, engine.Size{Key: openKey(id)}, engine.Size{Key: waitingKey(id)}}
}

// decodeBatch takes a reading that starts with the answers to batchQueries, the first of which is f.
func decodeBatch(id string, f *fields, reading engine.Reading) *Batch {
	count := func(status protocol.Status) int { return int(f.int(countField + string(status))) }
	return &Batch{
		Batch: decode[protocol.Batch](f, recordField), Work: decodeOwner(id, f, reading.Now),
		Counts: protocol.Counts{
			Total: int(f.int(totalField)), Completed: count(protocol.Completed), Partial: count(protocol.Partial),
			Failed: count(protocol.Failed), Skipped: count(protocol.Skipped), Cancelled: count(protocol.Cancelled),
			Pending: int(reading.Answers[1].Size),
		},
		Spend: f.spend(""), Reused: int(f.int(reusedField)), EndedAt: f.time(endedField), WasCancelled: f.text(wasCancelledField) != "",
		waiting: int(reading.Answers[2].Size), revision: f.text(revisionField), loadedAt: f.time(loadedField), toldAt: f.text(toldField),
	}
}

// inWindow counts the tickets that have a place in the window.
func (b *Batch) inWindow() int { return b.Counts.Pending - b.waiting - b.Work.Stalled }

// Tend acts on a batch's timer: it fills the window, completes the batch or deletes an abandoned
// one. For a cancelled batch it returns up to limit runs that are yet to be advanced to their end.
func (s *Store) Tend(ctx context.Context, id string, limit int) (toCancel []string, err error) {
	batch, err := s.readBatch(ctx, id)
	if err != nil {
		return nil, err
	}
	c, gate, timer := newChange(batch.Work.Now), batch.Work.Lifecycle, Timer{Batch: id}
	c.expect(workKey(id), gateField, string(gate))
	c.expect(workKey(id), revisionField, batch.revision)
	switch {
	case batch.Version > protocol.Version:
		return nil, ErrTooNew
	case gate == "" || gate == protocol.WorkEnded:
		c.remove(dueKey, id)
	case gate == protocol.WorkPurging:
		return nil, s.purgeTickets(ctx, batch)
	case gate == protocol.WorkLoading && c.now.Sub(batch.loadedAt) < abandonedAfter:
		c.remind(timer, abandonedAfter)
	case gate == protocol.WorkLoading:
		c.passGate(id, gate, protocol.WorkPurging)
	case batch.Counts.Pending == 0:
		c.completeBatch(batch)
	case gate == protocol.WorkCancelled:
		return s.readRange(ctx, engine.Range{Key: openKey(id), Limit: limit})
	case gate == protocol.WorkPaused || batch.Counts.Pending == batch.Work.Stalled:
		c.tellOfApprovals(batch)
		c.remind(timer, tendPaused)
	default:
		if room := batch.Concurrency - batch.inWindow(); room > 0 && batch.waiting > 0 {
			c.count(workKey(id), revisionField, 1)
			c.write(engine.Move{From: waitingKey(id), To: dueKey, Limit: room, Score: c.now.UnixMicro()})
		}
		c.remind(timer, tendRunning)
	}
	return nil, s.commit(ctx, c)
}

func (c *change) completeBatch(batch *Batch) {
	id := batch.Work.ID
	c.remove(dueKey, id)
	c.finish(id)
	if batch.Work.Lifecycle != protocol.WorkCancelled {
		c.passGate(id, batch.Work.Lifecycle, protocol.WorkEnded)
		c.setInt(workKey(id), endedField, c.now.UnixMicro())
		c.event(id, protocol.Event{Status: protocol.Completed})
		c.tell(id, protocol.Completed, nil)
	}
}

// CancelBatch closes a batch's gate, which stops its claims, holds and calls in flight. Its runs end
// as the batch is tended.
func (s *Store) CancelBatch(ctx context.Context, batch *Batch) error {
	c, key := newChange(batch.Work.Now), workKey(batch.ID)
	c.Replicated = true
	c.passGate(batch.ID, batch.Work.Lifecycle, protocol.WorkCancelled)
	c.set(key, wasCancelledField, "1")
	c.setInt(key, endedField, c.now.UnixMicro())
	c.event(batch.ID, protocol.Event{Status: protocol.Cancelled})
	c.tell(batch.ID, protocol.Cancelled, nil)
	c.remind(Timer{Batch: batch.ID}, 0)
	return s.commit(ctx, c)
}

// LiftCancellation lets the tickets of a cancelled batch be retried. All its runs must have ended,
// or those that had not would start again unasked.
func (s *Store) LiftCancellation(ctx context.Context, batch *Batch) error {
	if batch.Counts.Pending > 0 {
		return ErrConflict
	}
	c := newChange(batch.Work.Now)
	c.revise(batch.ID, batch.revision)
	c.passGate(batch.ID, protocol.WorkCancelled, protocol.WorkEnded)
	c.finish(batch.ID)
	return s.commit(ctx, c)
}
