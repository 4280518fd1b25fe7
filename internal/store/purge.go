package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Deleting leaves the ledger and the budgets' accounts alone, so recorded spend never falls.

// AwaitsCourier reports whether the batch cannot be deleted yet, since a provider may still bill for its calls.
func (b *Batch) AwaitsCourier() bool { return awaitsCourier(b.stored) }

// unlistBatch takes a batch that is to be purged off the lists of work.
func (c *change) unlistBatch(id, team string) {
	c.Unlist(batchesKey, team, id)
	c.Remove(activeKey, id)
	c.Remove(finishedKey, id)
}

// Purge does the next part of deleting a batch: its runs from the last backwards, then the sources that only they
// referred to, and then the batch itself. The batch's timer stays due until then.
func (s *Store) Purge(ctx context.Context, batch *Batch) error {
	c := newChange(batch.Work.Now)
	c.FreesSpace = true
	c.revise(batch.ID, batch.stored.Text(revisionField))
	if batch.Counts.Total >= 0 {
		return s.purgeRuns(ctx, c, batch)
	}
	released, err := s.DB.Members(ctx, engine.Range{Key: releasedKey(batch.ID), Limit: RunsPerRead})
	switch {
	case err != nil:
		return err
	case len(released) > 0:
		return s.purgeSources(ctx, c, batch.ID, released)
	}
	batchdata.Delete(c.Change, batch.ID)
	if err := s.deleteWork(ctx, c, batch.ID, batch.Snapshot); err != nil {
		return err
	}
	return s.commit(ctx, c)
}

// purgeRuns lowers the batch's total, down to -1 once the overview's run at position 0 is gone too.
func (s *Store) purgeRuns(ctx context.Context, c *change, batch *Batch) error {
	left := batch.Counts.Total
	ids := make([]string, min(RunsPerRead, left+1))
	for i := range ids {
		ids[i] = protocol.TicketRunID(batch.ID, left-i)
	}
	runs, referrers, err := s.readToDelete(ctx, c, ids)
	if err != nil {
		return err
	}
	if err := s.forgetNewest(ctx, c, runs); err != nil {
		return err
	}
	for _, run := range runs {
		// A damaged run is deleted too, so it takes from its batch what its own record may not give.
		run.Origin = batch.Origin
		c.Remove(openKey(batch.ID), run.ID)
		c.Remove(admissionKey(batch.ID), run.ID)
		if referrers.Int(run.ID) > 0 {
			c.keep(run)
		} else if err := s.deleteRun(ctx, c, run, batch.ID); err != nil {
			return err
		}
	}
	c.SetInt(workKey(batch.ID), totalField, int64(left-len(runs)))
	return s.commit(ctx, c)
}

// readToDelete reads runs with the number of runs that refer to each, and guards the change on those numbers.
func (s *Store) readToDelete(ctx context.Context, c *change, ids []string) ([]*Run, *txn.Fields, error) {
	referrers, _, err := s.DB.Hash(ctx, referrersKey, ids...)
	if err != nil {
		return nil, nil, err
	}
	for _, id := range ids {
		c.Expect(referrersKey, id, referrers.Text(id))
	}
	runs, err := s.readRuns(ctx, ids)
	return runs, referrers, err
}

// keep lets a source outlive its batch. The source then uses the batch's snapshot in its own right.
func (c *change) keep(run *Run) {
	c.Set(workKey(run.ID), keptField, "1")
	c.Count(workKey(run.ID), revisionField, 1)
	c.Index(keptKey, run.ID, run.CreatedAt)
	c.Count(snapshotKey(run.Snapshot), usesField, 1)
	c.unlistRun(run)
}

// purgeSources deletes those of the released sources that nothing refers to, and that have outlived their own batch.
func (s *Store) purgeSources(ctx context.Context, c *change, batch string, released []string) error {
	runs, referrers, err := s.readToDelete(ctx, c, released)
	if err != nil {
		return err
	}
	// A source that is deleted below may release one of the others again, so all are taken off the list first.
	for _, id := range released {
		if c.Remove(releasedKey(batch), id); referrers.Int(id) <= 0 {
			c.Unset(referrersKey, id)
		}
	}
	uses := map[string]int64{}
	for _, run := range runs {
		if referrers.Int(run.ID) <= 0 && run.Kept {
			uses[run.Snapshot]++
			if err := s.deleteRun(ctx, c, run, batch); err != nil {
				return err
			}
		}
	}
	for _, snapshot := range slices.Sorted(maps.Keys(uses)) {
		if err := s.releaseSnapshot(ctx, c, snapshot, uses[snapshot]); err != nil {
			return err
		}
	}
	return s.commit(ctx, c)
}

// deleteRun deletes a run that nothing refers to. If the run has a source, the purge of the given batch is to look at that.
func (s *Store) deleteRun(ctx context.Context, c *change, run *Run, purging string) error {
	for _, id := range run.resultIDs() {
		c.Write(engine.Delete{Key: workKey(id)}, engine.Delete{Key: artifactsKey(id)}, engine.Delete{Key: patchesKey(id)})
	}
	if source := txn.Decode[reference](run.Stored, referenceField).Source; source != "" {
		if c.Count(referrersKey, source, -1); purging != "" {
			c.Index(releasedKey(purging), source, c.Now)
		}
	}
	c.Unset(referrersKey, run.ID)
	c.Remove(keptKey, run.ID)
	c.unlistRun(run)
	c.unlistResult(run.Run)
	c.Unlist(ticketRunsKey(run.Key), run.Team, run.ID)
	if run.IsReference() || run.Snapshot == "" {
		return nil
	}
	snapshot, err := s.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return err
	}
	for step := range snapshot.Plan.AllSteps() {
		c.Write(engine.Delete{Key: transcriptKey(JobID{Run: run.ID, Step: step.Name})})
	}
	return nil
}

// unlistRun takes a run off the lists that users page through.
func (c *change) unlistRun(run *Run) {
	c.Unlist(runsKey, run.Team, run.ID)
	for _, kind := range writeKinds {
		c.Unlist(stagedKey, run.Team, stagedName(run.ID, kind))
	}
}

// deleteSingleRun completes and commits a change that deletes a single run.
func (s *Store) deleteSingleRun(ctx context.Context, c *change, id string) error {
	runs, err := s.readRuns(ctx, []string{id})
	if err != nil {
		return err
	}
	if err := cmp.Or(s.forgetNewest(ctx, c, runs), s.deleteRun(ctx, c, runs[0], ""), s.deleteWork(ctx, c, id, runs[0].Snapshot)); err != nil {
		return err
	}
	return s.commit(ctx, c)
}

// deleteWork has a change delete the record of a batch or a single run.
func (s *Store) deleteWork(ctx context.Context, c *change, id, snapshot string) error {
	c.Write(engine.Delete{Key: workKey(id)}, engine.Delete{Key: eventsKey(id)})
	c.Remove(timersKey, id)
	c.Remove(finishedKey, id)
	return s.releaseSnapshot(ctx, c, snapshot, 1)
}

// CountKept counts the runs of a deleted batch that later batches refer to.
func (s *Store) CountKept(ctx context.Context, batch string) (kept int, _ error) {
	ids, err := s.DB.Members(ctx, engine.Range{Key: keptKey, Limit: txn.All})
	for _, id := range ids {
		if protocol.BatchOf(id) == batch {
			kept++
		}
	}
	return kept, err
}
