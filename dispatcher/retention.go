package dispatcher

import (
	"context"
	"errors"
	"time"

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
	found, failures := d.store.Expire(ctx, d.config.Retention, sweepLimit)
	for _, expire := range []func(context.Context, *txn.DB, time.Duration, int) (int, error){posting.Expire, chats.Expire, ledger.Expire} {
		more, err := expire(ctx, d.store.DB, d.config.Retention, sweepLimit)
		found, failures = found+more, errors.Join(failures, err)
	}
	if failures == nil && found >= sweepLimit {
		return 0, nil
	}
	return min(expiryGap, max(d.config.Retention, time.Second)), failures
}

// expireKeys deletes old idempotency records, whatever the retention setting is.
func (d *Dispatcher) expireKeys(ctx context.Context) (time.Duration, error) {
	deleted, err := idempotency.Expire(ctx, d.store.DB, protocol.IdempotencyKeyLife, sweepLimit)
	if err == nil && deleted == sweepLimit {
		return 0, nil
	}
	return expiryGap, err
}
