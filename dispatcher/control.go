package dispatcher

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// Resume lifts the pause of a batch or a single run, and sets its cap.
func (d *Dispatcher) Resume(ctx context.Context, work store.Work, maxCost protocol.Money) error {
	defer d.SweepSoon()
	return d.store.Resume(ctx, work, maxCost)
}

// CancelRun ends a run, be it single or a ticket's. Cancelling one that has ended changes nothing.
func (d *Dispatcher) CancelRun(ctx context.Context, id string) error {
	return d.advance(ctx, id, true)
}

// CancelBatch ends a batch. Cancelling one that has ended changes nothing.
func (d *Dispatcher) CancelBatch(ctx context.Context, id string) error {
	err := store.Retrying(func() error {
		batch, err := d.store.Batch(ctx, id)
		if err != nil || batch.Counts.Pending == 0 || batch.Work.Lifecycle == protocol.WorkCancelled {
			return err
		}
		return d.store.CancelBatch(ctx, batch)
	})
	if err != nil {
		return err
	}
	return d.tend(ctx, id)
}
