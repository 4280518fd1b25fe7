package store

import (
	"context"
	"iter"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Batch is all that is stored about a batch except its runs, from one state of the store.
type Batch struct {
	protocol.Batch
	Work     Work
	Progress protocol.BatchProgress
	Counts   protocol.Counts
	Spend    protocol.Spend
	EndedAt  time.Time
	// Reused counts the completed tickets that took an earlier result.
	Reused int
	// Corrected is as in protocol.BatchView.
	Corrected int
	// WasCancelled stays set when a retry reopens the batch.
	WasCancelled bool

	stored *txn.Fields
}

// Batch reads a batch that users can see.
func (s *Store) Batch(ctx context.Context, id string) (*Batch, error) {
	if !protocol.IsBatch(id) {
		return nil, protocol.NoSuchBatch(id)
	}
	batch, err := s.AnyBatch(ctx, id)
	if err == nil && !batch.Work.Lifecycle.Visible() {
		return nil, protocol.NoSuchBatch(id)
	}
	return batch, err
}

// AnyBatch also reads a batch that is loading, being deleted or gone.
func (s *Store) AnyBatch(ctx context.Context, id string) (*Batch, error) {
	reading, err := s.DB.Read(ctx, batchQueries(id)...)
	if err != nil {
		return nil, err
	}
	batch := decodeBatch(id, reading)
	return batch, batch.stored.Err
}

// LatestBatches reads a page of a team's batches, newest first.
func (s *Store) LatestBatches(ctx context.Context, team string, page protocol.Page) ([]*Batch, error) {
	ids, err := s.DB.Members(ctx, engine.Range{Key: txn.TeamKey(batchesKey, team), Offset: page.Offset, Limit: page.Limit, Descending: true})
	if err != nil {
		return nil, err
	}
	var batches []*Batch
	for _, id := range ids {
		batch, err := s.AnyBatch(ctx, id)
		if err != nil {
			return nil, err
		}
		if batch.Work.Lifecycle.Visible() {
			batches = append(batches, batch)
		}
	}
	return batches, nil
}

// OpenRuns lists up to limit of a batch's runs that have not ended.
func (s *Store) OpenRuns(ctx context.Context, batch string, limit int) ([]string, error) {
	return s.DB.Members(ctx, engine.Range{Key: openKey(batch), Limit: limit})
}

// RunsPerRead keeps each read short, since the store serves no other request during a read.
const RunsPerRead = 100

// TicketRuns reads a page of the runs of a batch's tickets, in order. A damaged run comes together with its Damage, and the others
// follow it. Any other error comes with no run.
func (s *Store) TicketRuns(ctx context.Context, batch *Batch, page protocol.Page) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		done := min(page.Offset, batch.Counts.Total)
		for end := done + min(page.Limit, batch.Counts.Total-done); done < end; {
			var ids []string
			for done < end && len(ids) < RunsPerRead {
				done++
				ids = append(ids, protocol.TicketRunID(batch.ID, done))
			}
			runs, err := s.RunsToList(ctx, ids)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range runs {
				if !yield(run, run.Damage()) {
					return
				}
			}
		}
	}
}

func batchQueries(id string) []engine.Query {
	return []engine.Query{
		engine.Hash{Key: workKey(id)},
		engine.Size{Key: openKey(id)},
		engine.Size{Key: admissionKey(id)},
		engine.Score{Key: openKey(id), Member: protocol.OverviewRunID(id)},
	}
}

// decodeBatch takes a reading that starts with the answers to batchQueries.
func decodeBatch(id string, reading engine.Reading) *Batch {
	f := txn.FieldsOf(reading.Answers[0])
	count := func(status protocol.Status) int { return int(f.Int(countField + string(status))) }
	b := &Batch{
		Batch: txn.Decode[protocol.Batch](f, recordField), Work: decodeWork(id, f, reading.Now), stored: f,
		Counts: protocol.Counts{
			Total: int(f.Int(totalField)), Completed: count(protocol.Completed), Partial: count(protocol.Partial),
			Failed: count(protocol.Failed), Skipped: count(protocol.Skipped), Cancelled: count(protocol.Cancelled),
			Pending: int(reading.Answers[1].Size) - len(reading.Answers[3].Members),
		},
		Spend: ledger.Spend(f, ""), Reused: int(f.Int(reusedField)), EndedAt: f.Time(endedField), WasCancelled: f.Text(wasCancelledField) != "",
		Corrected: int(f.Int(correctedField)),
	}
	b.Progress = protocol.BatchProgress{
		Lifecycle: b.Work.Lifecycle, Concurrency: b.Concurrency, LoadedAt: f.Time(loadedField),
		Open: int(reading.Answers[1].Size), Unadmitted: int(reading.Answers[2].Size), Stalled: b.Work.Stalled,
		OverviewDue:     b.AfterBatch != "" && b.Work.NewResults,
		ReplacementsDue: f.Text(replacingField) != "",
		// Every change that gives a stalled batch something to do raises its revision.
		ApprovalsReported: f.Text(reportedField) == f.Text(revisionField),
	}
	if f.Text(pilotField) != "" {
		b.Progress.Concurrency = 1
	}
	if awaited := b.Work.Awaited; awaited != nil && len(awaited.ProviderBatches) > 0 {
		awaited.CapForAll = budget.CapForAll(budget.Balance{Limit: b.Work.Cap, Spent: b.Work.Spent, Held: awaited.Held}, awaited.Calls, b.Progress.Admitted())
	}
	for state, jobs := range jobCounts(f) {
		if state != telemetry.StepApproval {
			b.Progress.ActiveJobs += int(jobs)
		}
	}
	return b
}

// AdvanceBatch commits a transition of a batch, unless the batch has changed since it was read.
func (s *Store) AdvanceBatch(ctx context.Context, batch *Batch, next protocol.BatchTransition) error {
	id, was := batch.Work.ID, batch.Work.Lifecycle
	c, key, revision := newChange(batch.Work.Now), workKey(id), batch.stored.Text(revisionField)
	c.FreesSpace = next.Lifecycle == protocol.WorkCancelled || next.Lifecycle == protocol.WorkPurging
	if next.Lifecycle != was {
		c.transition(id, was, next.Lifecycle)
	} else {
		c.expectLifecycle(id, was)
	}
	switch {
	case next.Outcome == protocol.Cancelled:
		// A cancellation guards only the lifecycle, so that a large retry, which revises the batch for each run, cannot delay it.
		c.Replicated = true
		c.Set(key, wasCancelledField, "1")
	case next.Lifecycle != was || next.Admit > 0:
		c.revise(id, revision)
	default:
		c.Expect(key, revisionField, revision)
	}
	if next.Admit > 0 {
		c.admit(id, next.Admit, 0)
	}
	if next.Outcome != "" {
		c.SetTime(key, endedField, c.Now)
		c.addEvent(id, protocol.Event{Status: next.Outcome})
		c.emit(id, next.Outcome, nil)
	}
	if next.ReportApprovals {
		c.Expect(key, reportedField, batch.stored.Text(reportedField))
		c.Set(key, reportedField, revision)
		c.emit(id, protocol.Paused, nil)
	}
	if next.Retire {
		c.retire(id)
	}
	if next.Lifecycle == protocol.WorkPurging {
		c.unlistBatch(id, batch.Team)
	}
	if next.Timer != nil {
		c.setTimer(Timer{Batch: id}, *next.Timer)
	} else {
		c.Remove(timersKey, id)
	}
	return s.commit(ctx, c)
}

// admit turns a batch's first unadmitted runs into timers, which start them after a delay.
func (c *change) admit(batch string, runs int, delay time.Duration) {
	c.Write(engine.Move{From: admissionKey(batch), To: timersKey, Limit: runs, Score: c.Now.Add(delay).UnixMicro()})
}

// awaitAdmission lists a batch's run as open and unadmitted.
func (c *change) awaitAdmission(run protocol.Run) {
	position := protocol.TicketPosition(run.ID)
	c.Write(engine.Add{Key: openKey(run.Batch), Member: run.ID, Score: position},
		engine.Add{Key: admissionKey(run.Batch), Member: run.ID, Score: position})
}

// reconcileSoon has a batch that has new work reconciled at once. The new revision fails a concurrent transition
// that would complete the batch or put off its timer.
func (c *change) reconcileSoon(batch string) {
	c.Unset(workKey(batch), endedField)
	c.Count(workKey(batch), revisionField, 1)
	c.setTimer(Timer{Batch: batch}, 0)
}
