package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"time"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/store/chats"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

const expiryGap = time.Minute

// expire deletes what is older than the retention setting.
func (d *Dispatcher) expire(ctx context.Context) (time.Duration, error) {
	age, err := d.byBothClocks(ctx, d.config.Retention)
	if err != nil {
		return expiryGap, err
	}
	found, failures := d.store.Expire(ctx, age, sweepLimit)
	for _, expire := range []func(context.Context, *txn.DB, time.Duration, int) (int, error){posting.Expire, chats.Expire, ledger.Expire} {
		more, err := expire(ctx, d.store.DB, age, sweepLimit)
		found, failures = found+more, errors.Join(failures, err)
	}
	if failures == nil && found >= sweepLimit {
		return 0, nil
	}
	return min(expiryGap, max(d.config.Retention, time.Second)), failures
}

// expireKeys deletes old idempotency records, whatever the retention setting is.
func (d *Dispatcher) expireKeys(ctx context.Context) (time.Duration, error) {
	age, err := d.byBothClocks(ctx, protocol.IdempotencyKeyLife)
	if err != nil {
		return expiryGap, err
	}
	deleted, err := idempotency.Expire(ctx, d.store.DB, age, sweepLimit)
	if err == nil && deleted == sweepLimit {
		return 0, nil
	}
	return expiryGap, err
}

// DeleteBatch deletes a batch that has ended or is being deleted, and returns once it is gone. If the caller dies first, the sweeper goes on.
func (d *Dispatcher) DeleteBatch(ctx context.Context, id string) error {
	for {
		batch, err := d.store.AnyBatch(ctx, id)
		if err != nil {
			return err
		}
		command := flow.Delete
		switch state := flow.StateOfBatch(batch.Progress); {
		case state == flow.BatchGone:
			return nil
		case state == flow.BatchFinishing || state == flow.BatchCancelling || state == flow.BatchPurging:
			command = flow.Reconcile
		case state != flow.BatchCompleted && state != flow.BatchCancelled:
			return protocol.Refuse(protocol.Conflict, "batch %s is %s; cancel it first%s", id, state, protocol.Advice(": agentfleet batch cancel %s", id))
		case batch.AwaitsCourier():
			return protocol.Refuse(protocol.Conflict, "batch %s has calls at a provider whose cost is not recorded yet; delete it once they are collected%s",
				id, protocol.Advice(", which `agentfleet batch cancel %s` or a running worker does", id))
		}
		if err := d.advanceBatch(ctx, id, command); err != nil {
			return err
		}
	}
}

// byBothClocks lengthens an age by the lead of the store's clock over this process's. Deleting cannot be undone,
// so one clock that is set ahead must not make anything old.
func (d *Dispatcher) byBothClocks(ctx context.Context, age time.Duration) (time.Duration, error) {
	c, err := d.store.DB.Begin(ctx)
	return age + max(time.Until(c.Now), 0), err
}

// FinishDeleting deletes what is left of the batches whose deletion was cut off, or whose submission was abandoned.
func (d *Dispatcher) FinishDeleting(ctx context.Context) error {
	ids, err := d.store.TimedBatches(ctx)
	for i := 0; err == nil && i < len(ids); i++ {
		var batch *store.Batch
		if batch, err = d.store.AnyBatch(ctx, ids[i]); err == nil && flow.IsDoomed(batch.Progress, batch.Work.Now) {
			err = cmp.Or(d.advanceBatch(ctx, ids[i], flow.Reconcile), d.DeleteBatch(ctx, ids[i]))
		}
	}
	return err
}
