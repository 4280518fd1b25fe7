package store

import (
	"context"
	"maps"
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Transition is a run's next state, with every one of its Results taken in, and what that calls for.
type Transition struct {
	State    protocol.RunState
	Steps    map[string]protocol.StepState
	Dispatch []protocol.Dispatch
	Stop     []string
	// Output is the run's, and is needed only when a chat's turn ends.
	Output string
}

// FollowUp is what the caller should do after a transition. If it does not, the sweeper will.
type FollowUp struct {
	Signals []protocol.Signal
	// Admitted is the run that took an ended one's place in the window.
	Admitted string
	// Tend is set when a ticket ended and none was admitted, so the batch may be complete.
	Tend bool
}

// Advance commits a transition together with its jobs, and with the batch's counter and next
// admission if it ends a ticket.
func (s *Store) Advance(ctx context.Context, run *Run, next Transition) (FollowUp, error) {
	c, kept := newChange(run.Work.Now), maps.Clone(run.jobs)
	for _, step := range slices.Concat(slices.Sorted(maps.Keys(run.Results)), next.Stop) {
		c.dropJob(run.jobs[step])
		delete(kept, step)
	}
	stalls := c.followApprovals(run, kept) && len(next.Dispatch) == 0 && run.Admitted && !run.Stalled
	if len(c.Writes) == 0 && !stalls && next.State == run.State && maps.Equal(next.Steps, run.Steps) &&
		(!run.reminded || !run.Admitted) {
		return FollowUp{}, nil
	}
	c.saveRun(run, next.State, next.Steps)
	c.tallyTransition(run, next)
	c.recordSkills(run, next.Steps)
	if run.Admitted || next.State.Status.Ended() {
		c.remove(dueKey, run.ID)
	}
	if stalls {
		c.stall(run)
	}
	for _, dispatch := range next.Dispatch {
		c.dispatch(run, dispatch)
	}
	if run.Batch != "" && run.State.Status == protocol.Pending && !next.State.StartedAt.IsZero() {
		c.index(runsKey, run.ID, c.now)
	}
	ended := next.State.Status.Ended() && !run.State.Status.Ended()
	if ended {
		c.endRun(run, next.State.Status)
	}
	if ended && run.Chat != "" {
		c.endTurn(run, next)
	}
	if err := s.commit(ctx, c); err != nil {
		return FollowUp{}, err
	}
	if len(c.moved) > 0 {
		return FollowUp{Signals: c.signals, Admitted: c.moved[0]}, nil
	}
	return FollowUp{Signals: c.signals, Tend: ended && run.Batch != "" && run.Work.Lifecycle != protocol.WorkCancelled}, nil
}

// saveRun writes what differs from the run as it was read, with an event for each change of status.
func (c *change) saveRun(run *Run, state protocol.RunState, steps map[string]protocol.StepState) {
	key := workKey(run.ID)
	c.revise(run.ID, run.stored.text(revisionField))
	runEvent := func() {
		if state.Status != run.State.Status {
			c.event(run.Work.ID, protocol.Event{Run: run.ID, Key: run.Key, Status: state.Status, Error: state.Error})
		}
	}
	if state != run.State {
		c.set(key, stateField, encode(c, state))
	}
	// A run's start goes before its steps' events, and its end after them.
	if state.Status.Ended() {
		defer runEvent()
	} else {
		runEvent()
	}
	// What ended goes before what it set off.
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
			c.set(key, stepField+name, encode(c, step))
		}
		if step.Status != was.Status && step.Status != "" {
			c.event(run.Work.ID, protocol.Event{Run: run.ID, Key: run.Key, Step: name, Status: step.Status, Error: step.Error})
		}
	}
}

// dispatch creates a job. Any earlier job of the step has been dropped by the same change.
func (c *change) dispatch(run *Run, dispatch protocol.Dispatch) {
	task := dispatch.Task
	c.set(workKey(run.ID), taskField+task.Step, encode(c, task))
	dropped := storedJob{id: JobID{Run: run.ID, Step: task.Step}, text: run.jobs[task.Step].text}
	if dispatch.Delay > 0 {
		c.putJob(dropped, Job{Phase: Waiting, Attempt: task.Attempt}, dispatch.Delay)
	} else {
		c.queueJob(dropped, Job{Attempt: task.Attempt})
	}
}

func (c *change) endRun(run *Run, status protocol.Status) {
	c.unstall(run)
	if status.Answered() {
		c.stage(run.Run, run.hasDrafts())
	}
	if run.Batch == "" {
		c.passGate(run.ID, run.Work.Lifecycle, protocol.WorkEnded)
		c.finish(run.ID)
		return
	}
	c.count(workKey(run.Batch), countField+string(status), 1)
	if status == protocol.Completed {
		c.listResult(run.Run)
	}
	c.remove(openKey(run.Batch), run.ID)
	if !run.Admitted {
		c.remove(waitingKey(run.Batch), run.ID)
	} else if !run.Stalled {
		c.admitNext(run)
	}
}

// admitNext gives a ticket's place in the window to the next in line.
func (c *change) admitNext(run *Run) {
	if run.Batch != "" && run.Work.Lifecycle == protocol.WorkRunning {
		c.write(engine.Move{From: waitingKey(run.Batch), To: dueKey, Limit: 1, Score: c.now.Add(handOver).UnixMicro()})
	}
}

// Reopen stores the pending state that a retry gave an ended run. A ticket waits for its batch's
// window again, and its batch must not be cancelled. The restarted steps are those that run from nothing.
func (s *Store) Reopen(ctx context.Context, run *Run, state protocol.RunState, steps map[string]protocol.StepState, restarted []string) error {
	c, owner := newChange(run.Work.Now), run.Work
	c.NewWork, c.Replicated = true, true
	switch owner.Lifecycle {
	case protocol.WorkCancelled:
		return protocol.Refuse(protocol.Conflict, "batch %s was cancelled meanwhile", owner.ID)
	case protocol.WorkEnded:
		c.passGate(owner.ID, protocol.WorkEnded, protocol.WorkRunning)
		c.activate(owner.ID)
	default:
		c.expect(workKey(owner.ID), gateField, string(owner.Lifecycle))
	}
	c.saveRun(run, state, steps)
	for _, step := range restarted {
		entry := protocol.Entry{Attempt: steps[step].Attempts, Restart: true}
		c.write(engine.Append{Key: transcriptKey(JobID{Run: run.ID, Step: step}), Item: encode(c, entry)})
	}
	c.tallyRuns(telemetry.RunsReopened, run.Origin, run.State.Status, 1)
	if run.Batch == "" {
		c.remind(Timer{Run: run.ID}, 0)
		return s.commit(ctx, c)
	}
	key := workKey(run.Batch)
	// The new revision fails a concurrent attempt to complete the batch.
	c.count(key, revisionField, 1)
	c.count(key, countField+string(run.State.Status), -1)
	if run.State.ReusedFrom.Run != "" {
		c.count(key, reusedField, -1)
	}
	c.unlistResult(run.Run)
	c.unset(key, endedField)
	c.enlist(run.ID)
	c.remind(Timer{Batch: run.Batch}, 0)
	return s.commit(ctx, c)
}

// enlist puts a ticket's run in line for its batch's window.
func (c *change) enlist(run string) {
	batch, position := ownerOf(run), positionOf(run)
	c.write(engine.Add{Key: openKey(batch), Member: run, Score: position},
		engine.Add{Key: waitingKey(batch), Member: run, Score: position})
}
