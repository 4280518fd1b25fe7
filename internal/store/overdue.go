package store

import (
	"context"
	"fmt"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

const (
	// expiryGrace is the time between noticing that a lease ran out and ending it. After an outage of
	// the store every lease has run out, though the workers are alive and hold paid replies.
	expiryGrace = 2500 * time.Millisecond
	// noticed is the until of a lease that has run out and is yet to be given its grace.
	noticed = -1
	// poisonExpiries is how many workers in a row a job may take down with it.
	poisonExpiries = 5
)

// Repair is what follows from acting on a job's timer.
type Repair struct {
	Signals []protocol.Signal
	// Advance asks for the job's run to be advanced.
	Advance bool
	// Expired reports that a lease was ended.
	Expired bool
}

// overdueJob is a job with what is needed to act on its timer.
type overdueJob struct {
	storedJob
	gate protocol.Lifecycle
	// until is negated once a lease has been given its grace.
	until     int64
	untilText string
	now       time.Time
}

func (s *Store) readOverdue(ctx context.Context, id JobID) (overdueJob, error) {
	reading, err := s.read(ctx,
		engine.Hash{Key: workKey(id.Run), Fields: []string{jobField + id.Step, untilField + id.Step}},
		engine.Hash{Key: workKey(ownerOf(id.Run)), Fields: []string{gateField}})
	if err != nil {
		return overdueJob{}, err
	}
	run := fieldsOf(reading.Answers[0])
	job := overdueJob{
		storedJob: decodeJob(id, run), gate: protocol.Lifecycle(reading.Answers[1].Fields[gateField]),
		until: run.int(untilField + id.Step), untilText: run.text(untilField + id.Step), now: reading.Now,
	}
	return job, run.err
}

// RepairJob acts on a job's timer. One that another sweeper has dealt with changes nothing.
func (s *Store) RepairJob(ctx context.Context, id JobID) (Repair, error) {
	job, err := s.readOverdue(ctx, id)
	if err != nil {
		return Repair{}, err
	}
	c, key := newChange(job.now), workKey(id.Run)
	c.expect(key, untilField+id.Step, job.untilText)
	expired := false
	switch {
	case job.text == "" || !job.hasTimer():
		c.expect(key, jobField+id.Step, job.text)
		c.remove(dueKey, id.timer().String())
	case job.Phase == Done || job.Phase == Asked || job.gate == protocol.WorkCancelled:
		return Repair{Advance: true}, nil
	case job.Phase != Parked && max(job.until, -job.until) > job.now.UnixMicro():
		return Repair{}, nil
	case job.Phase == Leased && job.until > 0:
		// This change may land long after its reading, at the end of an outage. The grace is therefore
		// counted from the next reading, which is known to follow it.
		c.setInt(key, untilField+id.Step, noticed)
	case job.Phase == Leased && job.until == noticed:
		c.setInt(key, untilField+id.Step, -job.now.Add(expiryGrace).UnixMicro())
		c.remind(id.timer(), expiryGrace)
	case job.Phase == Leased:
		c.expire(job.storedJob)
		c.tally(telemetry.Repairs, 1, telemetry.RepairLease)
		expired = true
	case job.gate == protocol.WorkPaused:
		c.expect(workKey(ownerOf(id.Run)), gateField, string(protocol.WorkPaused))
		c.parkJob(job.storedJob)
	case job.Phase == Queued:
		c.queueJob(job.storedJob, job.Job)
		c.tally(telemetry.Repairs, 1, telemetry.RepairSignal)
	default:
		c.queueJob(job.storedJob, job.Job)
	}
	if err := s.commit(ctx, c); err != nil {
		return Repair{}, err
	}
	return Repair{Signals: c.signals, Expired: expired}, nil
}

// EndLease ends a job's lease at once, for a caller who knows that its worker is dead.
func (s *Store) EndLease(ctx context.Context, id JobID) error {
	job, err := s.readOverdue(ctx, id)
	if err != nil || job.Phase != Leased {
		return err
	}
	c := newChange(job.now)
	c.expire(job.storedJob)
	return s.commit(ctx, c)
}

func (c *change) expire(old storedJob) {
	job := c.forfeit(old, "the worker was lost before the reply was saved")
	job.Expiries++
	c.tally(telemetry.LeaseExpiries, 1)
	if job.Expiries < poisonExpiries {
		c.queueJob(old, job)
		return
	}
	c.finishJob(old, job, protocol.Result{Status: protocol.Failed, Error: fmt.Sprintf(
		"%d workers in a row died or hung while running it; look in the workers' logs for the cause, then retry",
		job.Expiries)})
}
