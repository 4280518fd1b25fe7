package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

const (
	sweepGap   = 200 * time.Millisecond
	sweepLimit = 256
	// A timer that cannot be acted on is put off, so that it does not block the others. Work that
	// is too new comes back sooner, for an upgraded dispatcher to take.
	damagedGap    = time.Minute
	tooNewGap     = 5 * time.Second
	queueCheckGap = time.Second
	yieldGap      = 5 * sweepGap
)

// sweep acts on the timers that are due. In a healthy fleet those are only backoffs, admissions and the batches' own timers.
func (d *Dispatcher) sweep(ctx context.Context) (time.Duration, error) {
	due, err := d.store.Due(ctx, sweepLimit)
	if err != nil {
		return sweepGap, err
	}
	if len(due) > 0 && d.signalsInDoubt.Load() {
		// Only this dispatcher may be cut off from the queue. Each signal that it lost would triple the wait for the
		// next one, so it lets the other dispatchers go first.
		select {
		case <-ctx.Done():
		case <-time.After(yieldGap):
		}
	}
	err = contain.Each(due, parallelism, func(timer store.Timer) error {
		err := contain.Run(func() error { return d.actOn(ctx, timer) })
		switch {
		case err == nil || errors.Is(err, txn.ErrConflict):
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
		return d.advanceBatch(ctx, timer.Batch, flow.Reconcile)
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

// queueWatcher returns a pass that creates the stream if it is missing, and sends every queued job's signal again
// whenever messages may have been lost. The jobs' timers would do that too, but only after gaps of up to minutes.
func (d *Dispatcher) queueWatcher() pass {
	var known string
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

func (d *Dispatcher) resendAll(ctx context.Context) error {
	jobs, err := d.store.Jobs(ctx)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(jobs, sweepLimit) {
		signals, err := d.store.Signals(ctx, chunk)
		if err != nil {
			return err
		}
		if err := d.config.Queue.Publish(ctx, signals...); err != nil {
			return err
		}
	}
	return nil
}
