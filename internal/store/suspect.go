package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// backOfLine is added to the position of a ticket that gives its place in the window to a probe.
const backOfLine = 1 << 32

// Suspend sets a batch's failed job aside for the breaker to rule on, and returns ErrSetAside. The job
// comes back with the verdict in its Fault.
func (l *Lease) Suspend(ctx context.Context, worker string, fault breaker.Fault) error {
	defer l.take()()
	var failedOn []string
	if fault.MayBeWorkers() {
		// Those that declined count too, or the job would go back and forth between them and this worker.
		failedOn = union(slices.Concat(l.job.FailedOn, l.job.Declined, l.job.CutOff), worker)
	}
	return l.suspend(ctx, l.change(), fault, failedOn)
}

func (l *Lease) suspend(ctx context.Context, c *change, fault breaker.Fault, failedOn []string) error {
	job := l.job.Job
	fault.Ticket, fault.Step, fault.Agent = l.Run.Key, l.Task.Step, l.Task.Agent
	fault.Since, fault.At, fault.Chances = l.lastCallAt(), c.now, min(l.Task.Attempt-1+l.Task.Retries, 1)
	fault.Blamed = l.Task.Attempt > 1 && l.Task.Retries == 0
	if fault.Since.Before(job.QueuedAt) {
		// The job failed this time without making a call.
		fault.Since = c.now
	}
	job.Phase, job.Fault = Suspended, new(fault.After(job.Fault))
	job.Declined, job.CutOff, job.FailedOn = nil, nil, failedOn
	job.Wait = &Wait{Line: suspectsLine + l.Run.Batch, Place: c.now.UnixMicro(), Reason: fault.Awaits()}
	return l.setAside(ctx, c, c.putJob(l.job, job, 0))
}

func (l *Lease) lastCallAt() time.Time {
	for _, entry := range slices.Backward(l.Transcript) {
		if entry.Call != nil {
			return entry.Call.At
		}
	}
	return time.Time{}
}

// attest records a call's start as evidence for the breaker, under answeredField or succeededField.
func (l *Lease) attest(c *change, field string, callAt time.Time) {
	if l.Run.Batch != "" && !callAt.IsZero() {
		c.write(engine.Raise{Key: workKey(l.Run.Batch), Field: evidenceField(field, l.Task.Step, l.Task.Agent), To: callAt.UnixMicro()})
	}
}

// blameFailedCalls rewrites a pause at a limit if the money is going on a fault of the batch, since a higher
// limit is then no cure.
func (l *Lease) blameFailedCalls(ctx context.Context, pause *protocol.Pause) error {
	all, err := l.store.readSuspects(ctx, l.Run.Batch)
	if err != nil {
		return err
	}
	if reason := all.evidence.Waste(); reason != "" {
		pause.Cause, pause.Reason = protocol.PauseProvider, reason+". "+pause.Reason
	}
	return nil
}

// suspects is a batch and its suspended jobs, from one state of the store.
type suspects struct {
	batch    *Batch
	evidence breaker.Evidence
	// jobs and revisions, which are those of the jobs' runs, are in the order of evidence.Suspects.
	jobs        []storedJob
	revisions   []string
	probingText string
	// swapped holds the suspects' runs that are back in line for the window.
	swapped map[string]bool
}

func (s *Store) readSuspects(ctx context.Context, batch string) (*suspects, error) {
	members, err := s.readRange(ctx, engine.Range{Key: lineKey(suspectsLine + batch), Limit: everything})
	if err != nil {
		return nil, err
	}
	queries := batchQueries(batch)
	first := len(queries)
	for _, member := range members {
		id := parseTimer(member).Job()
		queries = append(queries, engine.Hash{Key: workKey(id.Run), Fields: []string{jobField + id.Step, revisionField}},
			engine.Score{Key: waitingKey(batch), Member: id.Run})
	}
	reading, err := s.read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	owner := fieldsOf(reading.Answers[0])
	all := &suspects{batch: decodeBatch(batch, owner, reading), probingText: owner.text(probingField), swapped: map[string]bool{}}
	for i, member := range members {
		run, waiting := fieldsOf(reading.Answers[first+2*i]), reading.Answers[first+2*i+1].Members
		if job := decodeJob(parseTimer(member).Job(), run); job.Phase == Suspended {
			all.jobs, all.revisions = append(all.jobs, job), append(all.revisions, run.text(revisionField))
			all.evidence.Suspects = append(all.evidence.Suspects, breaker.Suspect{
				Fault: *job.Fault, Run: job.id.Run, Admitted: len(waiting) == 0,
				Answered:  owner.time(evidenceField(answeredField, job.Fault.Step, job.Fault.Agent)),
				Succeeded: owner.time(evidenceField(succeededField, job.Fault.Step, job.Fault.Agent)),
			})
		}
	}
	all.describeBatch(owner)
	return all, owner.err
}

// describeBatch completes the evidence, once it has its suspects.
func (all *suspects) describeBatch(owner *fields) {
	e, batch := &all.evidence, all.batch
	admitted := map[string]bool{}
	for _, suspect := range e.Suspects {
		if suspect.Admitted {
			admitted[suspect.Run] = true
		} else {
			all.swapped[suspect.Run] = true
		}
	}
	var jobs int64
	for name := range owner.values {
		if state, ok := strings.CutPrefix(name, jobsField); ok && state != telemetry.StepApproval {
			jobs += owner.int(name)
		}
		e.AnyAnswered = e.AnyAnswered || strings.HasPrefix(name, answeredField)
	}
	e.Untried = batch.waiting - len(all.swapped)
	e.Idle = jobs == int64(len(e.Suspects)) && batch.inWindow() == len(admitted) &&
		(batch.waiting == 0 || batch.inWindow() >= batch.Concurrency)
	e.AnyCompleted = batch.Counts.Completed+batch.Counts.Partial > batch.Reused
	e.Probing, e.ResumedAt, e.Now = decode[breaker.Probing](owner, probingField), owner.time(resumedField), batch.Work.Now
}

// judgeSuspects returns the change that carries out the breaker's ruling on a batch.
func (s *Store) judgeSuspects(ctx context.Context, batch string) (*change, error) {
	all, err := s.readSuspects(ctx, batch)
	if err != nil {
		return nil, err
	}
	c, key, gate := newChange(all.batch.Work.Now), workKey(batch), all.batch.Work.Lifecycle
	c.expect(key, gateField, string(gate))
	c.expect(key, probingField, all.probingText)
	if gate == protocol.WorkPaused {
		all.park(c, *all.batch.Work.Pause)
	}
	if gate != protocol.WorkRunning {
		return c, nil
	}
	ruling := breaker.Judge(all.evidence)
	for i := range all.jobs {
		if fault, released := ruling.Released[i]; released {
			all.release(c, i, fault, Queued)
		}
	}
	if ruling.Probing != nil {
		c.set(key, probingField, encode(c, ruling.Probing))
	}
	if ruling.Pause != "" {
		pause := protocol.Pause{Cause: protocol.PauseProvider, Reason: ruling.Pause}
		c.pause(batch, pause)
		all.park(c, pause)
	}
	if swap := ruling.Swap; swap != nil {
		err = s.swap(ctx, c, all, *swap)
	}
	return c, err
}

// park readies all suspects for a resume. A pause that names the provider counts as a chance to mend their fault.
func (all *suspects) park(c *change, pause protocol.Pause) {
	for i, job := range all.jobs {
		fault := job.Fault.Resumed()
		if pause.Cause == protocol.PauseProvider {
			fault.Chances++
		}
		all.release(c, i, fault, Parked)
	}
}

// release moves a suspect to the Queued or Parked phase, unless its ticket must first wait for the window.
func (all *suspects) release(c *change, i int, fault breaker.Fault, phase Phase) {
	old, job := all.jobs[i], all.jobs[i].Job
	job.Phase, job.Wait, job.Fault = phase, nil, &fault
	switch {
	case !all.evidence.Suspects[i].Admitted:
		// The revision orders this change and the run's admission, which would otherwise miss the job.
		c.revise(old.id.Run, all.revisions[i])
		job.Phase = Decided
		c.putJob(old, job, 0)
	case phase == Queued:
		c.queueJob(old, job)
	default:
		c.putJob(old, job, 0)
	}
}

// swap sends a suspect's run to the back of its batch's line, and admits an untried one.
func (s *Store) swap(ctx context.Context, c *change, all *suspects, swap breaker.Swap) error {
	suspect, batch := all.jobs[swap.Suspect], all.batch.ID
	next, err := s.readRange(ctx, engine.Range{Key: waitingKey(batch), Offset: swap.Position, Limit: len(all.swapped) + 1})
	if err != nil {
		return err
	}
	if next = slices.DeleteFunc(next, func(run string) bool { return all.swapped[run] }); len(next) == 0 {
		return ErrConflict
	}
	run := suspect.id.Run
	// The revision orders this change and the run's cancellation, which would otherwise leave an ended run in line.
	c.revise(run, all.revisions[swap.Suspect])
	c.expect(workKey(run), jobField+suspect.id.Step, suspect.text)
	c.remove(waitingKey(batch), next[0])
	c.remind(Timer{Run: next[0]}, 0)
	c.write(engine.Add{Key: waitingKey(batch), Member: run, Score: backOfLine + positionOf(run)})
	return nil
}
