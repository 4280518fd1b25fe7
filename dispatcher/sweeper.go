package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

const (
	sweepGap   = 200 * time.Millisecond
	sweepLimit = 256
	// A timer that cannot be acted on is put off, so that it does not hold up the others. Work that
	// is too new comes back sooner, for an upgraded dispatcher to take.
	damagedGap = time.Minute
	tooNewGap  = 5 * time.Second
	// wakeGap is short because paced calls wait for it.
	wakeGap       = 25 * time.Millisecond
	queueCheckGap = time.Second
	expiryGap     = time.Minute
)

// sweep acts on the timers that are due. Without faults those are only timers and batch windows.
func (d *Dispatcher) sweep(ctx context.Context) (time.Duration, error) {
	due, err := d.store.Due(ctx, sweepLimit)
	if err != nil {
		return sweepGap, err
	}
	err = each(due, func(timer store.Timer) error {
		err := d.actOn(ctx, timer)
		switch {
		case err == nil || errors.Is(err, store.ErrConflict):
			return nil
		case ctx.Err() != nil || protocol.IsRefusal(err, protocol.Unavailable):
			return err
		case errors.Is(err, store.ErrTooNew):
			return d.store.Postpone(ctx, timer, tooNewGap)
		}
		d.config.Log.Error("putting off work that cannot be read", "work", timer.String(), "error", err)
		return d.store.Postpone(ctx, timer, damagedGap)
	})
	if err == nil && len(due) == sweepLimit {
		return 0, nil
	}
	return sweepGap, err
}

func (d *Dispatcher) actOn(ctx context.Context, timer store.Timer) error {
	switch {
	case timer.Batch != "":
		return d.tend(ctx, timer.Batch)
	case timer.Step == "":
		return d.advance(ctx, timer.Run, false)
	}
	repair, err := d.store.RepairJob(ctx, timer.Job())
	if err != nil {
		return err
	}
	if repair.Expired {
		d.config.Log.Warn("a lease ran out", "run", timer.Run, "step", timer.Step)
	}
	d.publish(ctx, repair.Signals)
	if repair.Advance {
		return d.advance(ctx, timer.Run, false)
	}
	return nil
}

// wake queues the jobs whose wait for money or for a rate limit is over.
func (d *Dispatcher) wake(ctx context.Context) (time.Duration, error) {
	signals, waiting, err := d.store.Wake(ctx)
	d.publish(ctx, signals)
	if waiting && err == nil {
		return wakeGap, nil
	}
	return sweepGap, err
}

// queueWatcher returns a pass that keeps the stream in being, and sends every job's signal again
// whenever messages may have been lost. Each job's timer would too, but after gaps of minutes.
func (d *Dispatcher) queueWatcher() pass {
	var known string
	d.signalsInDoubt.Store(true)
	return func(ctx context.Context) (time.Duration, error) {
		epoch, err := d.config.Queue.Ensure(ctx)
		if err == nil && (d.signalsInDoubt.Swap(false) || epoch != known) {
			known, err = epoch, d.resendAll(ctx)
		}
		if err != nil {
			d.signalsInDoubt.Store(true)
		}
		return queueCheckGap, err
	}
}

// resendAll does not look at the jobs: a signal for one that is not queued is dropped by its claim.
func (d *Dispatcher) resendAll(ctx context.Context) error {
	jobs, err := d.store.Jobs(ctx)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(jobs, sweepLimit) {
		signals := make([]protocol.Signal, len(chunk))
		for i, job := range chunk {
			signals[i] = job.Signal()
		}
		if err := d.config.Queue.Publish(ctx, signals...); err != nil {
			return err
		}
	}
	return nil
}

// expire deletes what is older than the retention setting.
func (d *Dispatcher) expire(ctx context.Context) (time.Duration, error) {
	found, err := d.store.Expire(ctx, d.config.Retention, sweepLimit)
	if err == nil && found >= sweepLimit {
		return 0, nil
	}
	return min(expiryGap, max(d.config.Retention, time.Second)), err
}

// expireKeys runs whatever the retention setting is.
func (d *Dispatcher) expireKeys(ctx context.Context) (time.Duration, error) {
	freed, err := d.store.ExpireClaims(ctx, protocol.IdempotencyKeyLife, sweepLimit)
	if err == nil && freed == sweepLimit {
		return 0, nil
	}
	return expiryGap, err
}
