package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

const (
	// expiryGrace is the time between noticing that a lease has expired and ending it. After an outage of
	// the store every lease has expired, although the workers are alive and have paid replies to save.
	expiryGrace = 2500 * time.Millisecond
	// poisonExpiries is how many workers in a row may die with a job before the job fails.
	poisonExpiries = 5
)

// expiry is how far a sweeper has got with ending a lease. Any write of the lease's holder resets it.
type expiry int

const (
	notExpired expiry = iota
	// noticed is a lease that a sweeper has seen past its deadline, and whose grace has not begun.
	noticed
	inGrace
)

// deadline is when a job must next be repaired.
type deadline struct {
	at     time.Time
	expiry expiry
}

// Only decodeDeadline and stored use the stored form: a time, -1 for noticed, or the negated end of the grace.
func decodeDeadline(stored int64) deadline {
	switch {
	case stored >= 0:
		return deadline{at: time.UnixMicro(stored)}
	case stored == -1:
		return deadline{expiry: noticed}
	}
	return deadline{at: time.UnixMicro(-stored), expiry: inGrace}
}

func (d deadline) stored() int64 {
	switch d.expiry {
	case noticed:
		return -1
	case inGrace:
		return -d.at.UnixMicro()
	default:
		return d.at.UnixMicro()
	}
}

// Repair is what follows from acting on a job's timer.
type Repair struct {
	Signals []protocol.Signal
	// Advance asks for the job's run to be advanced.
	Advance bool
	// Expired reports that a lease was ended.
	Expired bool
}

// RepairJob acts on a job's timer. It changes nothing if another sweeper has already done so.
func (s *Store) RepairJob(ctx context.Context, id JobID) (Repair, error) {
	key, field := workKey(id.Run), deadlineField+id.Step
	run, now, err := s.DB.Hash(ctx, key, recordField, jobField+id.Step, field)
	job, due := decodeJob(id, workIn(run), run), decodeDeadline(run.Int(field))
	if err := cmp.Or(err, run.Err); err != nil {
		return Repair{}, err
	}
	lifecycle, err := s.lifecycle(ctx, job.work)
	if err != nil {
		return Repair{}, err
	}
	c, expired := newChange(now), false
	c.Expect(key, field, run.Text(field))
	switch {
	case job.text == "" || !job.hasTimer():
		c.Expect(key, jobField+id.Step, job.text)
		c.Remove(timersKey, id.String())
	case job.Phase == Done || job.Phase == Asked || lifecycle == protocol.WorkCancelled:
		return Repair{Advance: true}, nil
	case job.Phase != Parked && !txn.Reached(due.at, now):
		return Repair{}, nil
	case job.Phase == Leased && due.expiry == notExpired:
		// This change may be committed long after its reading, at the end of an outage. So the grace starts
		// from the next reading, which is known to come after the commit.
		c.SetInt(key, field, deadline{expiry: noticed}.stored())
	case job.Phase == Leased && due.expiry == noticed:
		c.SetInt(key, field, deadline{at: now.Add(expiryGrace), expiry: inGrace}.stored())
		c.Index(timersKey, id.String(), now.Add(expiryGrace))
	case job.Phase == Leased:
		c.expire(job)
		counters.Add(c.Change, telemetry.Repairs, 1, telemetry.RepairLease)
		expired = true
	case lifecycle == protocol.WorkPaused:
		c.expectLifecycle(job.work, protocol.WorkPaused)
		c.parkJob(job)
	case job.Phase == Queued:
		c.queueJob(job, job.Job)
		counters.Add(c.Change, telemetry.Repairs, 1, telemetry.RepairSignal)
	default:
		c.queueJob(job, job.Job)
	}
	if err := s.commit(ctx, c); err != nil {
		return Repair{}, err
	}
	return Repair{Signals: c.signals, Expired: expired}, nil
}

// EndLease ends a job's lease at once, for a caller who knows that the job's worker is dead.
func (s *Store) EndLease(ctx context.Context, id JobID) error {
	run, now, err := s.DB.Hash(ctx, workKey(id.Run), recordField, jobField+id.Step)
	job := decodeJob(id, workIn(run), run)
	if err := cmp.Or(err, run.Err); err != nil || job.Phase != Leased {
		return err
	}
	c := newChange(now)
	c.expire(job)
	return s.commit(ctx, c)
}

func (c *change) expire(old storedJob) {
	job := c.forfeit(old, "the worker was lost before the reply was saved")
	job.Expiries++
	counters.Add(c.Change, telemetry.LeaseExpiries, 1)
	if job.Expiries < poisonExpiries {
		c.queueJob(old, job)
		return
	}
	c.finishJob(old, job, protocol.Result{Status: protocol.Failed, Error: fmt.Sprintf(
		"%d workers in a row died or hung while running it; look in the workers' logs for the cause, then retry",
		job.Expiries)})
}
