package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Expire deletes up to limit batches and single runs that finished longer ago than retention, and returns how many
// it found. A batch only starts to be deleted: Purge does the rest.
func (s *Store) Expire(ctx context.Context, retention time.Duration, limit int) (int, error) {
	old, err := s.DB.Older(ctx, finishedKey, retention, limit)
	for _, work := range old {
		err = errors.Join(err, txn.IgnoreConflict(s.expireWork(ctx, work)))
	}
	return len(old), err
}

func (s *Store) expireWork(ctx context.Context, work engine.Member) error {
	id := work.Name
	f, now, err := s.DB.Listed(ctx, finishedKey, work, engine.Hash{Key: workKey(id), Fields: []string{
		recordField, revisionField, lifecycleField, awaitedField, batchedCallsField, totalField, correctedField,
	}})
	if err != nil {
		return err
	}
	waits, err := s.hasStaged(ctx, id, int(f.Int(totalField)))
	if err != nil {
		return err
	}
	c := newChange(now)
	c.FreesSpace = true
	c.revise(id, f.Text(revisionField))
	// A correction stages a comment again, and does not revise the batch.
	c.Expect(workKey(id), correctedField, f.Text(correctedField))
	switch {
	case waits || awaitsCourier(f):
		// The work's time of retention starts again.
		c.retire(id)
	case protocol.IsBatch(id):
		c.transition(id, lifecycleIn(f), protocol.WorkPurging)
		c.unlistBatch(id, txn.Decode[protocol.Origin](f, recordField).Team)
		c.setTimer(Timer{Batch: id}, 0)
	default:
		return s.deleteSingleRun(ctx, c, id)
	}
	return s.commit(ctx, c)
}

// awaitsCourier reports whether a courier has yet to finish with a work's batched calls, whose cost is not recorded until then.
func awaitsCourier(work *txn.Fields) bool {
	return work.Text(awaitedField) != "" || work.Int(batchedCallsField) > 0
}

// hasStaged reports whether a single run, or a batch with that many tickets, has a write that waits.
func (s *Store) hasStaged(ctx context.Context, work string, tickets int) (bool, error) {
	for first := 0; first <= tickets; first += chunkTickets {
		var queries []engine.Query
		for position := first; position <= min(first+chunkTickets-1, tickets); position++ {
			run := work
			if protocol.IsBatch(work) {
				run = protocol.TicketRunID(work, position)
			}
			for _, kind := range writeKinds {
				queries = append(queries, engine.Score{Key: stagedKey, Member: stagedName(run, kind)})
			}
		}
		reading, err := s.DB.Read(ctx, queries...)
		if err != nil || slices.ContainsFunc(reading.Answers, func(a engine.Answer) bool { return len(a.Members) > 0 }) {
			return true, err
		}
	}
	return false, nil
}
