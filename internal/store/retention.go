package store

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// purgeWrites bounds the keys that one transaction deletes.
const purgeWrites = 2000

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
		recordField, revisionField, lifecycleField, awaitedField, batchedCallsField,
	}})
	if err != nil {
		return err
	}
	// A batch's record also decodes as a run's, as far as its Origin.
	c, run := newChange(now), txn.Decode[protocol.Run](f, recordField)
	c.revise(id, f.Text(revisionField))
	if f.Text(awaitedField) != "" || f.Int(batchedCallsField) > 0 {
		// A courier has yet to finish with the work's batched calls, so its time of retention starts again.
		c.retire(id)
		return s.commit(ctx, c)
	}
	c.Remove(finishedKey, id)
	if protocol.IsBatch(id) {
		c.transition(id, lifecycleIn(f), protocol.WorkPurging)
		c.Unlist(batchesKey, run.Team, id)
		c.setTimer(Timer{Batch: id}, 0)
		return s.commit(ctx, c)
	}
	snapshot, err := s.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return err
	}
	c.deleteRun(id, run.Team, run.Key, snapshot.Plan)
	return s.deleteWork(ctx, c, id, run.Snapshot)
}

// Purge deletes a chunk of a batch's runs, from the end, and the batch together with the last chunk.
// The batch's timer stays due until then.
func (s *Store) Purge(ctx context.Context, batch *Batch) error {
	snapshot, err := s.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return err
	}
	records, err := s.lastRecords(ctx, batch, chunkTickets)
	if err != nil {
		return err
	}
	c, left := newChange(batch.Work.Now), batch.Counts.Total
	c.revise(batch.ID, batch.stored.Text(revisionField))
	for ; len(records) > 0 && len(c.Writes) < purgeWrites; left, records = left-1, records[1:] {
		c.unlistResult(records[0])
		run := protocol.TicketRunID(batch.ID, left)
		c.deleteRun(run, batch.Team, records[0].Key, snapshot.Plan)
		c.Remove(openKey(batch.ID), run)
		c.Remove(admissionKey(batch.ID), run)
	}
	if left < 0 {
		batchdata.Delete(c.Change, batch.ID)
		return s.deleteWork(ctx, c, batch.ID, batch.Snapshot)
	}
	c.SetInt(workKey(batch.ID), totalField, int64(left))
	return s.commit(ctx, c)
}

// lastRecords reads the records of up to limit of a batch's runs, from the last backwards to the overview's at position 0.
func (s *Store) lastRecords(ctx context.Context, batch *Batch, limit int) ([]protocol.Run, error) {
	queries := make([]engine.Query, min(limit, batch.Counts.Total+1))
	for i := range queries {
		queries[i] = engine.Hash{Key: workKey(protocol.TicketRunID(batch.ID, batch.Counts.Total-i)), Fields: []string{recordField}}
	}
	reading, err := s.DB.Read(ctx, queries...)
	records := make([]protocol.Run, len(reading.Answers))
	for i, answer := range reading.Answers {
		// A damaged record is deleted too.
		records[i] = txn.Decode[protocol.Run](txn.FieldsOf(answer), recordField)
	}
	return records, err
}

func (c *change) deleteRun(id, team, ticketKey string, plan protocol.Plan) {
	c.Write(engine.Delete{Key: workKey(id)}, engine.Delete{Key: artifactsKey(id)}, engine.Delete{Key: patchesKey(id)})
	c.Unlist(runsKey, team, id)
	c.Unlist(ticketRunsKey(ticketKey), team, id)
	c.Unlist(stagedKey, team, stagedName(id, protocol.WriteTicket))
	c.Unlist(stagedKey, team, stagedName(id, protocol.WriteChange))
	for step := range plan.AllSteps() {
		c.Write(engine.Delete{Key: transcriptKey(JobID{Run: id, Step: step.Name})})
	}
}

// deleteWork completes and commits a change that deletes a batch or a single run, and its snapshot
// if no other work uses the snapshot.
func (s *Store) deleteWork(ctx context.Context, c *change, id, snapshot string) error {
	key := snapshotKey(snapshot)
	stored, _, err := s.DB.Hash(ctx, key, usesField)
	if err != nil {
		return err
	}
	c.Expect(key, usesField, stored.Text(usesField))
	if stored.Int(usesField) > 1 {
		c.Count(key, usesField, -1)
	} else {
		c.Write(engine.Delete{Key: key})
	}
	c.Write(engine.Delete{Key: workKey(id)}, engine.Delete{Key: eventsKey(id)})
	c.Remove(timersKey, id)
	return s.commit(ctx, c)
}
