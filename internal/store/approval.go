package store

import (
	"context"
	"maps"
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Ask sets the job aside until a person answers a question, and returns ErrSetAside. The answer is
// added to the step's transcript.
func (l *Lease) Ask(ctx context.Context, question protocol.Approval) error {
	defer l.lock()()
	c, job := l.change(), l.job.Job
	question.Run, question.Key, question.Step, question.Owner, question.AskedAt = l.Run.ID, l.Run.Key, l.job.id.Step, l.Run.Owner, c.Now
	job.Phase, job.Question = Asked, &question
	c.appendEntry(l.job.id, protocol.Entry{Attempt: job.Attempt, Question: &question})
	c.addEvent(l.job.work, protocol.Event{Run: l.Run.ID, Key: l.Run.Key, Step: question.Step, Status: protocol.Paused})
	return l.setAside(ctx, c, c.reportJob(l.job, job))
}

// Approvals returns the run's open questions, by step.
func (r *Run) Approvals() (open []protocol.Approval) {
	for _, step := range slices.Sorted(maps.Keys(r.jobs)) {
		if question := r.jobs[step].Question; question != nil {
			open = append(open, *question)
		}
	}
	return open
}

// Task returns what a step's job must do. It is the zero Task if the step has no job.
func (r *Run) Task(step string) protocol.Task {
	return txn.Decode[protocol.Task](r.Stored, taskField+step)
}

// Approvals returns a page of a team's open questions, oldest first. Here and in every other list, the empty team means all work.
func (s *Store) Approvals(ctx context.Context, team string, page protocol.Page) ([]protocol.Approval, error) {
	jobs, err := s.readJobsIn(ctx, engine.Range{Key: txn.TeamKey(approvalsKey, team), Offset: page.Offset, Limit: page.Limit})
	open := []protocol.Approval{}
	for _, job := range jobs {
		if job.Question != nil {
			open = append(open, *job.Question)
		}
	}
	return open, err
}

// Decide gives one answer to some of a run's open questions. A ticket's run that gave up its slot waits for
// admission again.
func (s *Store) Decide(ctx context.Context, run *Run, questions []protocol.Approval, decision protocol.Decision) error {
	c := newChange(run.Work.Now)
	c.Replicated = true
	c.revise(run.ID, run.Stored.Text(revisionField))
	for _, question := range questions {
		old := run.jobs[question.Step]
		job := old.Job
		job.Phase, job.Question = Decided, nil
		c.putJob(old, job, 0)
		decision.Approval, decision.At = question.ID, c.Now
		c.appendEntry(old.id, protocol.Entry{Attempt: job.Attempt, Decision: &decision})
		c.addEvent(run.Work.ID, protocol.Event{Run: run.ID, Key: run.Key, Step: question.Step, Status: protocol.Running})
	}
	c.unstall(run)
	switch {
	case run.Stalled && run.Batch != "":
		c.awaitAdmission(run.Run)
		c.reconcileSoon(run.Batch)
	case run.Admitted:
		c.setTimer(Timer{Run: run.ID}, 0)
	}
	return s.commit(ctx, c)
}

// followApprovals gives their next phase to the jobs that have asked or been answered. It reports whether all of the
// jobs now wait for a person.
func (c *change) followApprovals(run *Run, jobs map[string]storedJob) (allAsking bool) {
	allAsking = len(jobs) > 0
	for _, step := range slices.Sorted(maps.Keys(jobs)) {
		old := jobs[step]
		switch job := old.Job; {
		case job.Phase == Asked:
			job.Phase = Asking
			c.putJob(old, job, 0)
		case job.Phase == Decided && run.Admitted:
			c.queueJob(old, job)
		}
		allAsking = allAsking && old.Question != nil
	}
	return allAsking
}

func (c *change) stall(run *Run) {
	c.Set(workKey(run.ID), stalledField, "1")
	c.Count(workKey(run.Work.ID), stalledRunsField, 1)
	c.addEvent(run.Work.ID, protocol.Event{Run: run.ID, Key: run.Key, Status: protocol.Paused})
	c.admitNext(run)
}

func (c *change) unstall(run *Run) {
	if run.Stalled {
		c.Unset(workKey(run.ID), stalledField)
		c.Count(workKey(run.Work.ID), stalledRunsField, -1)
	}
}
