package dispatcher

import (
	"cmp"
	"context"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// advanceBatch applies a command to a batch, and carries out what package flow decides.
func (d *Dispatcher) advanceBatch(ctx context.Context, id string, command flow.BatchCommand) error {
	err := txn.Retrying(func() error {
		batch, err := d.store.AnyBatch(ctx, id)
		if err != nil {
			return err
		}
		// A newer release's batch can still be cancelled, which stops its spending.
		if batch.Version > protocol.Version && command != flow.Cancel {
			return store.ErrTooNew
		}
		switch effects := flow.AdvanceBatch(batch.Progress, command, batch.Work.Now); {
		case effects.Transition != nil:
			return d.store.AdvanceBatch(ctx, batch, *effects.Transition)
		case effects.StartOverview:
			// The last tickets and the sweeper all get here at once, and each would read the whole batch.
			_, err, _ := d.startingOverview.Do(id, func() (any, error) { return nil, d.startOverview(ctx, batch) })
			return err
		case effects.ReplacePrevious:
			return d.store.ReplacePrevious(ctx, batch)
		case effects.Purge:
			return d.store.Purge(ctx, batch)
		case effects.CancelRuns:
			runs, err := d.store.OpenRuns(ctx, id, sweepLimit)
			return cmp.Or(err, contain.Each(runs, parallelism, func(run string) error { return d.Advance(ctx, run) }))
		}
		return nil
	})
	if err == nil {
		d.SweepSoon()
	}
	return err
}

// CancelBatch ends a batch. Cancelling a batch that has ended changes nothing.
func (d *Dispatcher) CancelBatch(ctx context.Context, id string) error {
	if _, err := d.store.Batch(ctx, id); err != nil {
		return err
	}
	if err := d.advanceBatch(ctx, id, flow.Cancel); err != nil {
		return err
	}
	return d.advanceBatch(ctx, id, flow.Reconcile)
}

// Conclude does what the sweeper has yet to do for a batch that users already see as completed or cancelled.
func (d *Dispatcher) Conclude(ctx context.Context, id string) error {
	for {
		batch, err := d.store.Batch(ctx, id)
		if err != nil {
			return err
		}
		if state := flow.StateOfBatch(batch.Progress); state != flow.BatchCancelling && state != flow.BatchFinishing {
			return nil
		}
		if err := d.advanceBatch(ctx, id, flow.Reconcile); err != nil {
			return err
		}
	}
}
