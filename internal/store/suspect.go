package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// probeDemotion is added to the position of a run that gives its slot to a probe, which puts the run behind all untried runs.
const probeDemotion = 1 << 32

// Suspend sets a batch's failed job aside for the breaker to rule on, and returns ErrSetAside. The job
// comes back with the verdict in its Fault. A fault with no Since began now.
func (l *Lease) Suspend(ctx context.Context, worker string, fault breaker.Fault) error {
	defer l.lock()()
	c, job := l.change(), l.job.Job
	fault.Since, fault.At = cmp.Or(fault.Since, c.Now), c.Now
	job.Phase, job.Fault, job.Return = Suspended, new(fault.After(job.Fault)), nil
	job.Fail(worker, fault.MayBeWorkers())
	job.Wait = &Wait{Queue: suspectsQueue + l.Run.Batch, Priority: c.Now.UnixMicro(), Reason: fault.Awaits()}
	return l.setAside(ctx, c, c.putJob(l.job, job, 0))
}

// LastCall is the attempt's latest model call, or nil.
func (l *Lease) LastCall() *protocol.Call {
	for _, entry := range slices.Backward(l.Transcript) {
		if entry.Call != nil {
			return entry.Call
		}
	}
	return nil
}

// LastAnswered is the evidence under answeredField for the job's step, or zero.
func (l *Lease) LastAnswered(ctx context.Context) (time.Time, error) {
	field := evidenceField(answeredField, l.Task.Step, l.Task.Agent)
	f, _, err := l.store.DB.Hash(ctx, workKey(l.job.work), field)
	return f.Time(field), err
}

// recordEvidence saves the start of a call for the breaker, under answeredField or succeededField. A call in a provider
// batch counts from now. It was tried together with the calls that failed there, so no later call need show that the step works.
func (c *change) recordEvidence(field string, call protocol.Call) {
	if call.Tier == protocol.TierBatch {
		call.At = c.Now
	}
	if call.Batch != "" {
		c.Write(engine.Raise{Key: workKey(call.Batch), Field: evidenceField(field, call.Step, call.Agent), To: call.At.UnixMicro()})
	}
}

// Suspects is a batch and its suspended jobs, from one state of the store.
type Suspects struct {
	Batch    *Batch
	Evidence breaker.Evidence
	// jobs and the revisions of their runs are in the order of Evidence.Suspects.
	jobs      []storedJob
	revisions []string
	// stranded names the batch's fields whose times are from before the clock was set back.
	stranded []string
}

// longAgo stands for a stranded time in the evidence, so that whatever has happened since counts as later.
var longAgo = time.UnixMicro(1)

// Suspects reads what the breaker needs to rule on a batch.
func (s *Store) Suspects(ctx context.Context, batch string) (*Suspects, error) {
	ids, err := s.jobsIn(ctx, engine.Range{Key: waitQueueKey(suspectsQueue + batch), Limit: txn.All})
	if err != nil {
		return nil, err
	}
	queries := batchQueries(batch)
	first := len(queries)
	for _, id := range ids {
		queries = append(queries, engine.Hash{Key: workKey(id.Run), Fields: []string{jobField + id.Step, revisionField}},
			engine.Score{Key: admissionKey(batch), Member: id.Run})
	}
	reading, err := s.DB.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	all := &Suspects{Batch: decodeBatch(batch, reading)}
	f, e := all.Batch.stored, &all.Evidence
	past := func(at time.Time) time.Time {
		if txn.Stranded(at, reading.Now) {
			return longAgo
		}
		return at
	}
	for i, id := range ids {
		run, unadmitted := txn.FieldsOf(reading.Answers[first+2*i]), reading.Answers[first+2*i+1].Members
		if job := decodeJob(id, batch, run); job.Phase == Suspended {
			job.Fault.Since, job.Fault.At = past(job.Fault.Since), past(job.Fault.At)
			all.jobs, all.revisions = append(all.jobs, job), append(all.revisions, run.Text(revisionField))
			e.Suspects = append(e.Suspects, breaker.Suspect{
				Fault: *job.Fault, Run: id.Run, Admitted: len(unadmitted) == 0,
				Answered:  past(f.Time(evidenceField(answeredField, job.Fault.Step, job.Fault.Agent))),
				Succeeded: past(f.Time(evidenceField(succeededField, job.Fault.Step, job.Fault.Agent))),
			})
		}
	}
	for name := range f.Values {
		answered := strings.HasPrefix(name, answeredField)
		e.AnyAnswered = e.AnyAnswered || answered
		if (answered || strings.HasPrefix(name, succeededField)) && txn.Stranded(f.Time(name), reading.Now) {
			all.stranded = append(all.stranded, name)
		}
	}
	e.AnyCompleted = all.Batch.Counts.Completed+all.Batch.Counts.Partial > all.Batch.Reused
	e.Probing, e.ResumedAt, e.Now = txn.Decode[breaker.Probing](f, probingField), past(f.Time(resumedField)), reading.Now
	e.Probing.At, e.Probing.TrippedAt = past(e.Probing.At), past(e.Probing.TrippedAt)
	e.SetProgress(all.Batch.Progress)
	return all, f.Err
}

// ApplyRuling commits the breaker's ruling on a running batch, and returns the signals of the jobs that go on.
func (s *Store) ApplyRuling(ctx context.Context, all *Suspects, ruling breaker.Ruling) ([]protocol.Signal, error) {
	c, batch := all.change(), all.Batch.ID
	for i := range all.jobs {
		if fault, released := ruling.Released[i]; released {
			all.release(c, i, fault, Queued)
		}
	}
	if ruling.Probing != nil {
		txn.SetJSON(c.Change, workKey(batch), probingField, ruling.Probing)
	}
	if ruling.Pause != "" {
		c.pause(batch, protocol.Pause{Cause: protocol.PauseProvider, Reason: ruling.Pause})
		all.park(c, protocol.PauseProvider)
	}
	if ruling.Swap != nil {
		if err := s.swap(ctx, c, all, *ruling.Swap); err != nil {
			return nil, err
		}
	}
	if len(c.Writes) == 0 {
		return nil, nil
	}
	if err := s.commit(ctx, c); err != nil {
		return nil, err
	}
	return c.signals, nil
}

// ParkSuspects sets the suspects of a paused batch aside until it is resumed.
func (s *Store) ParkSuspects(ctx context.Context, all *Suspects) error {
	c := all.change()
	all.park(c, all.Batch.Work.Pause.Cause)
	return s.commit(ctx, c)
}

func (all *Suspects) change() *change {
	batch := all.Batch
	c := newChange(batch.Work.Now)
	c.expectLifecycle(batch.ID, batch.Work.Lifecycle)
	c.Expect(workKey(batch.ID), probingField, batch.stored.Text(probingField))
	// Evidence is only ever raised, so a stranded time would hide every later answer.
	for _, field := range all.stranded {
		c.Expect(workKey(batch.ID), field, batch.stored.Text(field))
		c.SetTime(workKey(batch.ID), field, longAgo)
	}
	return c
}

func (all *Suspects) park(c *change, cause protocol.PauseCause) {
	for i, job := range all.jobs {
		all.release(c, i, job.Fault.Paused(cause), Parked)
	}
}

// release moves a suspect to the Queued or Parked phase, unless its run must first be admitted again.
func (all *Suspects) release(c *change, i int, fault breaker.Fault, phase Phase) {
	old, job := all.jobs[i], all.jobs[i].Job
	job.Phase, job.Wait, job.Fault = phase, nil, &fault
	switch {
	case !all.Evidence.Suspects[i].Admitted:
		// Without the revision, a concurrent admission of the run could miss this job.
		c.revise(old.id.Run, all.revisions[i])
		job.Phase = Decided
		c.putJob(old, job, 0)
	case phase == Queued:
		c.queueJob(old, job)
	default:
		c.putJob(old, job, 0)
	}
}

// swap admits an untried run in the place of a suspect's run, which then waits behind all others.
func (s *Store) swap(ctx context.Context, c *change, all *Suspects, swap breaker.Swap) error {
	suspect, batch, swapped := all.jobs[swap.Suspect], all.Batch.ID, all.Evidence.Runs(false)
	next, err := s.DB.Members(ctx, engine.Range{Key: admissionKey(batch), Offset: swap.Position, Limit: len(swapped) + 1})
	if err != nil {
		return err
	}
	if next = slices.DeleteFunc(next, func(run string) bool { return swapped[run] }); len(next) == 0 {
		return txn.ErrConflict
	}
	run := suspect.id.Run
	// Without the revision, a concurrent cancellation could leave an ended run waiting for admission.
	c.revise(run, all.revisions[swap.Suspect])
	c.Expect(workKey(run), jobField+suspect.id.Step, suspect.text)
	c.Remove(admissionKey(batch), next[0])
	c.setTimer(Timer{Run: next[0]}, 0)
	c.Write(engine.Add{Key: admissionKey(batch), Member: run, Score: probeDemotion + protocol.TicketPosition(run)})
	return nil
}
