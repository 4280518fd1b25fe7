package store

import (
	"context"
	"maps"
	"slices"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/chats"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Transition is a run's next state, with all of its Results applied, and the tasks to start and stop.
type Transition struct {
	State    protocol.RunState
	Steps    map[string]protocol.StepState
	Dispatch []protocol.Dispatch
	Stop     []string
	// Output is the run's, and is needed only when a chat's turn ends.
	Output string
	// Cancel says that the run was told to stop, whatever state that leaves it in.
	Cancel bool
	// Offer is nil unless a worker would take one of the tasks.
	Offer *Offer
}

// FollowUp is what the caller should do after a transition. If the caller dies first, the sweeper does it.
type FollowUp struct {
	Signals []protocol.Signal
	// Lease is the job that the transition's Offer got, or nil.
	Lease *Lease
	// Admitted is the run that got the slot which this run gave up.
	Admitted string
	// ReconcileBatch is set when a ticket ended and none was admitted, so the batch may be complete.
	ReconcileBatch bool
}

// Advance commits a transition together with its jobs. If it ends a ticket, the same transaction counts the ticket
// and admits the next one.
func (s *Store) Advance(ctx context.Context, run *Run, next Transition) (FollowUp, error) {
	c, kept := run.finishing, maps.Clone(run.jobs)
	if c == nil {
		c = newChange(run.Work.Now)
	}
	for _, step := range slices.Concat(slices.Sorted(maps.Keys(run.Results)), next.Stop) {
		c.dropJob(run.jobs[step])
		delete(kept, step)
	}
	stalls := c.followApprovals(run, kept) && len(next.Dispatch) == 0 && run.Admitted && !run.Stalled
	if len(c.Writes) == 0 && !stalls && next.State == run.State && maps.Equal(next.Steps, run.Steps) &&
		(!run.hasTimer || !run.Admitted) {
		return FollowUp{}, nil
	}
	c.FreesSpace = next.Cancel
	c.saveRun(run, next.State, next.Steps)
	c.countTransition(run, next)
	for _, step := range slices.Sorted(maps.Keys(run.Results)) {
		if skills := run.Results[step].Skills; len(skills) > 0 || run.Stored.Text(stepSkillsField+step) != "" {
			txn.SetJSON(c.Change, workKey(run.ID), stepSkillsField+step, skills)
		}
	}
	if run.Admitted || next.State.Status.Ended() {
		c.Remove(timersKey, run.ID)
	}
	if stalls {
		c.stall(run)
	}
	lease, queued := s.takeOffer(c, run, next)
	for _, dispatch := range queued {
		c.dispatch(run, dispatch)
	}
	if run.Batch != "" && run.State.Status == protocol.Pending && !next.State.StartedAt.IsZero() {
		c.List(runsKey, run.Team, run.ID, c.Now)
	}
	ended := next.State.Status.Ended() && !run.State.Status.Ended()
	if ended {
		c.endRun(run, next.State.Status)
	}
	if ended && next.State.Status.Answered() {
		if err := s.stage(ctx, c, run.writes()); err != nil {
			return FollowUp{}, err
		}
	}
	if ended && run.Chat != "" {
		c.endTurn(run, next)
	}
	if err := s.commitTransition(ctx, c, run, lease); err != nil {
		return FollowUp{}, err
	}
	if len(c.Moved) > 0 {
		return FollowUp{Signals: c.signals, Admitted: c.Moved[0]}, nil
	}
	return FollowUp{Signals: c.signals, Lease: lease, ReconcileBatch: ended && run.Batch != "" && run.Work.Lifecycle != protocol.WorkCancelled}, nil
}

// saveRun writes what differs from the run as it was read, with an event for each change of status.
func (c *change) saveRun(run *Run, state protocol.RunState, steps map[string]protocol.StepState) {
	key := workKey(run.ID)
	c.revise(run.ID, run.Stored.Text(revisionField))
	runEvent := func() {
		if state.Status != run.State.Status {
			c.addEvent(run.Work.ID, protocol.Event{Run: run.ID, Key: run.Key, Status: state.Status, Error: state.Error})
		}
	}
	if state != run.State {
		txn.SetJSON(c.Change, key, stateField, state)
	}
	// A run's start goes before its steps' events, and its end after them.
	if state.Status.Ended() {
		defer runEvent()
	} else {
		runEvent()
	}
	// The events of steps that ended go before those of the steps that start as a result.
	var reached, fresh []string
	for _, name := range slices.Sorted(maps.Keys(steps)) {
		if run.Steps[name].Status != "" {
			reached = append(reached, name)
		} else {
			fresh = append(fresh, name)
		}
	}
	for _, name := range append(reached, fresh...) {
		step, was := steps[name], run.Steps[name]
		if step != was {
			txn.SetJSON(c.Change, key, stepField+name, step)
		}
		if step.Status != was.Status && step.Status != "" {
			c.addEvent(run.Work.ID, protocol.Event{Run: run.ID, Key: run.Key, Step: name, Status: step.Status, Error: step.Error})
		}
	}
}

// dispatch creates a job. Any earlier job of the step has been dropped by the same change.
func (c *change) dispatch(run *Run, dispatch protocol.Dispatch) {
	task := dispatch.Task
	txn.SetJSON(c.Change, workKey(run.ID), taskField+task.Step, task)
	dropped := storedJob{id: JobID{Run: run.ID, Step: task.Step}, work: run.Work.ID, text: run.jobs[task.Step].text}
	if dispatch.Delay > 0 {
		c.putJob(dropped, Job{Phase: Waiting, Attempt: task.Attempt}, dispatch.Delay)
	} else {
		c.queueJob(dropped, Job{Attempt: task.Attempt})
	}
}

func (c *change) endRun(run *Run, status protocol.Status) {
	c.unstall(run)
	if run.Batch == "" {
		c.transition(run.ID, run.Work.Lifecycle, protocol.WorkEnded)
		c.retire(run.ID)
		return
	}
	if !run.AfterBatch {
		c.Count(workKey(run.Batch), countField+string(status), 1)
	}
	if status == protocol.Completed {
		c.listResult(run.Run)
	}
	c.Remove(openKey(run.Batch), run.ID)
	if !run.Admitted {
		c.Remove(admissionKey(run.Batch), run.ID)
	} else if !run.Stalled {
		c.admitNext(run)
	}
}

// endTurn adds a run that ends to its chat's history. The same change drops all of the run's jobs, which guards
// against a change of its spend, and charges their holds.
func (c *change) endTurn(run *Run, next Transition) {
	turn := run.Turn()
	turn.Status, turn.Output, turn.Error, turn.Cost = next.State.Status, next.Output, next.State.Error, run.Spend().Cost+run.Work.Held
	turn.EstimatedCost = run.Spend().EstimatedCost + run.Work.Held
	accounts.Cap(workKey(run.ID)).ExpectLimit(c.Change, run.Work.Cap)
	chats.EndTurn(c.Change, run.Chat, run.Team, turn, run.Work.Cap, run.Work.Spent+run.Work.Held, run.Work.CapChanges)
}

// admitNext gives a run's slot to the batch's next run.
func (c *change) admitNext(run *Run) {
	if run.Batch != "" && run.Work.Lifecycle == protocol.WorkRunning {
		c.admit(run.Batch, 1, sweeperDelay)
	}
}

// Retry is the pending state that a retry gives an ended run. The Restarted steps begin with an empty conversation.
type Retry struct {
	State     protocol.RunState
	Steps     map[string]protocol.StepState
	Restarted []string
}

// Reopen stores a retry. A batch's run waits for admission again, and its batch must not be cancelled.
func (s *Store) Reopen(ctx context.Context, run *Run, retry Retry) error {
	c, err := reopenWork(run.Work)
	if err != nil {
		return err
	}
	if err := s.reopenRun(ctx, c, run, retry); err != nil {
		return err
	}
	if run.Batch == "" {
		c.setTimer(Timer{Run: run.ID}, 0)
		return s.commit(ctx, c)
	}
	if key := workKey(run.Batch); !run.AfterBatch {
		c.Guard(engine.SumAtMost{Key: key, Fields: []string{overviewIntentsField}, Limit: run.Work.OverviewIntents})
		c.Set(key, newResultsField, "1")
		c.Count(key, countField+string(run.State.Status), -1)
		if run.State.ReusedFrom.Run != "" {
			c.Count(key, reusedField, -1)
		}
	}
	c.awaitAdmission(run.Run)
	c.reconcileSoon(run.Batch)
	return s.commit(ctx, c)
}

// reopenWork begins a change that gives more to do to work that may have ended.
func reopenWork(work Work) (*change, error) {
	c := newChange(work.Now)
	c.NewWork, c.Replicated = true, true
	switch work.Lifecycle {
	case protocol.WorkCancelled:
		return nil, protocol.Refuse(protocol.Conflict, "batch %s was cancelled meanwhile", work.ID)
	case protocol.WorkEnded:
		c.transition(work.ID, protocol.WorkEnded, protocol.WorkRunning)
		c.activate(work.ID)
	default:
		c.expectLifecycle(work.ID, work.Lifecycle)
	}
	return c, nil
}

func (s *Store) reopenRun(ctx context.Context, c *change, run *Run, retry Retry) error {
	if run.Kept {
		return protocol.Refuse(protocol.Conflict, "batch %s was deleted meanwhile", run.Batch)
	}
	if run.IsReference() {
		return s.Detach(ctx, run)
	}
	if err := s.freeze(ctx, c, run); err != nil {
		return err
	}
	c.saveRun(run, retry.State, retry.Steps)
	for _, step := range retry.Restarted {
		c.appendEntry(JobID{Run: run.ID, Step: step}, protocol.Entry{Attempt: retry.Steps[step].Attempts, Restart: true})
	}
	counters.Runs(c.Change, telemetry.RunsReopened, run.Origin, run.State.Status, 1)
	c.unlistResult(run.Run)
	c.uncountReuse(run)
	return c.dropChanges(run.ID, run.Stored, retry.Restarted...)
}
