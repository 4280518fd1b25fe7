package store

import (
	"context"
	"errors"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// ErrOutdated means that an overview may not begin a write, since its results are no longer the latest.
var ErrOutdated = errors.New("a ticket was retried, so the overview is made again")

// StartOverview stores the first run of a batch's after_batch steps, which then waits for admission like a ticket's.
func (s *Store) StartOverview(ctx context.Context, batch *Batch, scan *protocol.Scan, results []protocol.TicketResult) error {
	c, run := beginOverview(batch, scan)
	batchdata.PutResults(c.Change, batch.ID, results)
	c.createRun(run, protocol.RunState{Status: protocol.Pending}, nil)
	c.awaitAdmission(run)
	return s.commit(ctx, c)
}

// RestartOverview is StartOverview for a batch whose overview has been made before.
func (s *Store) RestartOverview(ctx context.Context, batch *Batch, scan *protocol.Scan, results []protocol.TicketResult, old *Run, retry Retry) error {
	c, run := beginOverview(batch, scan)
	batchdata.PutResults(c.Change, batch.ID, results)
	txn.SetJSON(c.Change, workKey(run.ID), recordField, run)
	if err := s.reopenRun(ctx, c, old, retry); err != nil {
		return err
	}
	c.awaitAdmission(run)
	return s.commit(ctx, c)
}

// ReuseOverview gives a batch the overview that an earlier run made from the same facts and results.
func (s *Store) ReuseOverview(ctx context.Context, batch *Batch, scan *protocol.Scan, earlier *Run) error {
	c, run := beginOverview(batch, scan)
	if _, err := s.reuse(ctx, c, run, nil, earlier, false); err != nil {
		return err
	}
	if earlier.IsReference() {
		c.unlistPrevious(run)
	}
	if err := s.stage(ctx, c, (&Run{Run: run, Change: earlier.Change, Stored: earlier.Stored}).writes()); err != nil {
		return err
	}
	counters.Runs(c.Change, telemetry.Runs, run.Origin, protocol.Completed, 1)
	return s.commit(ctx, c)
}

// RestoreResults stores the results for a reused overview that is being retried.
func (s *Store) RestoreResults(ctx context.Context, overview *Run, results []protocol.TicketResult) error {
	c := newChange(overview.Work.Now)
	overview.ExpectUnchanged(c.Change)
	batchdata.PutResults(c.Change, overview.Batch, results)
	return s.commit(ctx, c)
}

// beginOverview guards on the batch's revision, which a retry of any ticket raises. So the results are still the latest.
func beginOverview(batch *Batch, scan *protocol.Scan) (*change, protocol.Run) {
	c, run := newChange(batch.Work.Now), protocol.Run{Origin: batch.Origin, ID: protocol.OverviewRunID(batch.ID), Batch: batch.ID, Scan: scan}
	run.AfterBatch, run.Comment = true, false
	c.expectLifecycle(batch.ID, protocol.WorkRunning)
	c.revise(batch.ID, batch.stored.Text(revisionField))
	c.Unset(workKey(batch.ID), newResultsField)
	c.setTimer(Timer{Batch: batch.ID}, 0)
	return c, run
}

// RequestOverview has a batch's overview made again, once its tickets have ended. The batch must not be cancelled.
func (s *Store) RequestOverview(ctx context.Context, batch *Batch) error {
	c, err := reopenWork(batch.Work)
	if err != nil {
		return err
	}
	c.Set(workKey(batch.ID), newResultsField, "1")
	c.reconcileSoon(batch.ID)
	return s.commit(ctx, c)
}

// guardOverviewIntent orders an overview's write and a ticket's retry, which makes the overview again. Either the write
// sees the retry and does not begin, or the retry sees the write and needs consent to repeat it.
func (l *Lease) guardOverviewIntent(ctx context.Context, c *change) error {
	if !l.Run.AfterBatch {
		return nil
	}
	key := workKey(l.Run.Batch)
	f, _, err := l.store.DB.Hash(ctx, key, newResultsField)
	if err != nil {
		return err
	}
	if f.Text(newResultsField) != "" {
		return ErrOutdated
	}
	c.Expect(key, newResultsField, "")
	c.Count(key, overviewIntentsField, 1)
	return nil
}
