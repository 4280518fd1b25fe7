package dispatcher

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// wakeGap is the time between passes while jobs wait. It is short because it delays every call that a rate limit paces.
const wakeGap = 25 * time.Millisecond

// wake queues the jobs whose wait for money or for a rate limit is over, and has the breaker rule on suspended jobs.
func (d *Dispatcher) wake(ctx context.Context) (time.Duration, error) {
	wakeup, err := d.store.Wake(ctx)
	d.publish(ctx, wakeup.Signals)
	for _, batch := range wakeup.Suspended {
		err = errors.Join(err, txn.IgnoreConflict(contain.Run(func() error { return d.judge(ctx, batch) })))
	}
	if wakeup.Waiting && err == nil {
		return wakeGap, nil
	}
	return sweepGap, err
}

func (d *Dispatcher) judge(ctx context.Context, batch string) error {
	suspects, err := d.store.Suspects(ctx, batch)
	if err != nil {
		return err
	}
	switch suspects.Batch.Work.Lifecycle {
	case protocol.WorkPaused:
		return d.store.ParkSuspects(ctx, suspects)
	case protocol.WorkRunning:
		signals, err := d.store.ApplyRuling(ctx, suspects, breaker.Judge(suspects.Evidence))
		d.publish(ctx, signals)
		return err
	default:
		return nil
	}
}
