package store

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// purgeWrites bounds the keys that one transaction deletes.
const purgeWrites = 2000

// Expire deletes up to limit batches and single runs that finished longer ago than retention, and as
// many threads, chats and days of the ledger's calls. Daily totals stay. It returns how many it found.
func (s *Store) Expire(ctx context.Context, retention time.Duration, limit int) (found int, err error) {
	reading, err := s.read(ctx, engine.Range{Key: finishedKey, Limit: limit}, engine.Range{Key: ledgersKey, Limit: limit})
	if err != nil {
		return 0, err
	}
	cutoff := reading.Now.Add(-retention)
	found, failures := s.expireThreads(ctx, cutoff, limit)
	chats, err := s.expireChats(ctx, cutoff, limit)
	found, failures = found+chats, errors.Join(failures, err)
	for _, owner := range reading.Answers[0].Members {
		if owner.Score < cutoff.UnixMicro() {
			found++
			if err := s.expireOwner(ctx, owner); !errors.Is(err, ErrConflict) {
				failures = errors.Join(failures, err)
			}
		}
	}
	for _, day := range reading.Answers[1].Members {
		if day.Score < cutoff.AddDate(0, 0, -1).UnixMicro() {
			found++
			c := newChange(reading.Now)
			c.write(engine.Delete{Key: ledgerKey(day.Name)})
			c.unset(periodKey(day.Name), callsCounter)
			c.remove(ledgersKey, day.Name)
			failures = errors.Join(failures, s.commit(ctx, c))
		}
	}
	return found, failures
}

func (s *Store) expireOwner(ctx context.Context, owner engine.Member) error {
	id := owner.Name
	reading, err := s.read(ctx, engine.Score{Key: finishedKey, Member: id},
		engine.Hash{Key: workKey(id), Fields: []string{recordField, revisionField, gateField}})
	if err != nil {
		return err
	}
	if still := reading.Answers[0].Members; len(still) == 0 || still[0] != owner {
		return ErrConflict
	}
	c, f := newChange(reading.Now), fieldsOf(reading.Answers[1])
	c.revise(id, f.text(revisionField))
	c.remove(finishedKey, id)
	if protocol.IsBatch(id) {
		c.passGate(id, protocol.Lifecycle(f.text(gateField)), protocol.WorkPurging)
		c.remove(batchesKey, id)
		c.remind(Timer{Batch: id}, 0)
		return s.commit(ctx, c)
	}
	run := decode[protocol.Run](f, recordField)
	snapshot, err := s.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return err
	}
	c.deleteRun(id, run.Key, snapshot.Plan)
	return s.deleteOwner(ctx, c, id, run.Snapshot)
}

// purgeTickets deletes a chunk of a batch's runs, from the end, and with the last of them the batch.
// The batch's timer stays due until then.
func (s *Store) purgeTickets(ctx context.Context, batch *Batch) error {
	snapshot, err := s.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return err
	}
	records, err := s.lastRecords(ctx, batch, chunkTickets)
	if err != nil {
		return err
	}
	c, left := newChange(batch.Work.Now), batch.Counts.Total
	c.revise(batch.ID, batch.revision)
	for ; len(records) > 0 && len(c.Writes) < purgeWrites; left, records = left-1, records[1:] {
		c.unlistResult(records[0])
		run := protocol.TicketRunID(batch.ID, left)
		c.deleteRun(run, records[0].Key, snapshot.Plan)
		c.remove(openKey(batch.ID), run)
		c.remove(waitingKey(batch.ID), run)
	}
	if left == 0 {
		return s.deleteOwner(ctx, c, batch.ID, batch.Snapshot)
	}
	c.setInt(workKey(batch.ID), totalField, int64(left))
	return s.commit(ctx, c)
}

// lastRecords reads the records of up to limit of a batch's runs, from the last backwards.
func (s *Store) lastRecords(ctx context.Context, batch *Batch, limit int) ([]protocol.Run, error) {
	queries := make([]engine.Query, min(limit, batch.Counts.Total))
	if len(queries) == 0 {
		return nil, nil
	}
	for i := range queries {
		queries[i] = engine.Hash{Key: workKey(protocol.TicketRunID(batch.ID, batch.Counts.Total-i)), Fields: []string{recordField}}
	}
	reading, err := s.read(ctx, queries...)
	records := make([]protocol.Run, len(reading.Answers))
	for i, answer := range reading.Answers {
		// A damaged record is deleted all the same.
		records[i] = decode[protocol.Run](fieldsOf(answer), recordField)
	}
	return records, err
}

func (c *change) deleteRun(id, ticketKey string, plan protocol.Plan) {
	c.write(engine.Delete{Key: workKey(id)}, engine.Delete{Key: artifactsKey(id)})
	c.remove(runsKey, id)
	c.remove(ticketRunsKey(ticketKey), id)
	c.remove(stagedKey, id)
	for step := range protocol.Walk(plan.Steps) {
		c.write(engine.Delete{Key: transcriptKey(JobID{Run: id, Step: step.Name})})
	}
}

// deleteOwner completes and commits a change that deletes an owner, and its snapshot if nothing else
// uses that.
func (s *Store) deleteOwner(ctx context.Context, c *change, id, snapshot string) error {
	key := snapshotKey(snapshot)
	stored, _, err := s.readHash(ctx, key, usesField)
	if err != nil {
		return err
	}
	c.expect(key, usesField, stored.text(usesField))
	if stored.int(usesField) > 1 {
		c.count(key, usesField, -1)
	} else {
		c.write(engine.Delete{Key: key})
	}
	c.write(engine.Delete{Key: workKey(id)}, engine.Delete{Key: eventsKey(id)})
	c.remove(dueKey, id)
	return s.commit(ctx, c)
}
