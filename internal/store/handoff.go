package store

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Offer is a worker's offer to take one of the jobs that a transition creates. That job is then created leased, and needs
// neither a signal nor a claim.
type Offer struct {
	// Term and Log are as in Claim.
	Term time.Duration
	Log  *slog.Logger
}

// FinishedRun reads the lease's run as Finish would leave it, and writes nothing. Advancing that run saves the result
// and ends the lease in the transition's own commit. If that commit fails, the lease goes on.
func (l *Lease) FinishedRun(ctx context.Context, result protocol.Result, last ...Observation) (*Run, error) {
	run, err := l.store.RunOf(ctx, l.job.work, l.Run.ID)
	if err != nil {
		return nil, err
	}
	defer l.lock()()
	step := l.job.id.Step
	if run.jobs[step].text != l.job.text {
		return nil, ErrLeaseLost
	}
	c, finished := newChange(run.Work.Now), l.job
	finished.Job = l.conclude(c, result, last)
	run.Results[step] = c.acceptResult(finished.id, finished.Job, result)
	// The transition depends on the draft and the checkout that the change is about to save.
	for _, write := range c.Writes {
		if set, ok := write.(engine.Set); ok && set.Key == workKey(run.ID) {
			run.Stored.Values[set.Field] = set.Value
		}
	}
	run.jobs[step], run.Change, run.finisher, run.finishing = finished, latestChange(run.Stored), l, c
	return run, run.Stored.Err
}

// commitTransition commits a run's transition. If that begins or ends a lease, it waits for the store as a lease's writes do.
func (s *Store) commitTransition(ctx context.Context, c *change, run *Run, begun *Lease) error {
	switch {
	case begun != nil:
		leased := begun.job
		begun.job.text = ""
		err := begun.commit(ctx, c, leased)
		// The change's signals are the caller's to publish.
		begun.signals = nil
		return err
	case run.finishing != nil:
		return run.finisher.persist(func() error { return s.commit(ctx, c) })
	}
	return s.commit(ctx, c)
}

// takeOffer creates the job of one dispatch leased, if any is fit for that, and returns the other dispatches.
//
// Only a step's first attempt is fit, since it has no transcript, no batched call and no history of workers to read.
func (s *Store) takeOffer(c *change, run *Run, next Transition) (_ *Lease, others []protocol.Dispatch) {
	i := slices.IndexFunc(next.Dispatch, func(d protocol.Dispatch) bool {
		return d.Delay == 0 && d.Task.Retries == 0 && run.Steps[d.Task.Step].Attempts == 0 && len(d.Task.SharesWrites) == 0
	})
	if next.Offer == nil || i < 0 || run.Work.Lifecycle != protocol.WorkRunning {
		return nil, next.Dispatch
	}
	task := next.Dispatch[i].Task
	id, text := JobID{Run: run.ID, Step: task.Step}, txn.Encode(c.Change, task)
	c.expectLifecycle(run.Work.ID, protocol.WorkRunning)
	c.Set(workKey(run.ID), taskField+task.Step, text)

	lease := s.newLease(id, next.Offer.Term, next.Offer.Log)
	lease.Run, lease.Ticket, lease.clock = run.Run, run.Ticket, txn.ClockAt(c.Now)
	// Encoding rewrites raw JSON, and a worker that takes over must see the same task as this one.
	lease.Task, lease.Damage = txn.DecodeText[protocol.Task](text)
	lease.job = c.leaseJob(storedJob{id: id, work: run.Work.ID}, Job{Attempt: task.Attempt, QueuedAt: c.Now}, lease.term)
	return lease, slices.Delete(slices.Clone(next.Dispatch), i, i+1)
}
