// Package courier sends batched calls to their provider in provider batches, and settles the results. Every worker has a
// courier, since only workers have keys. A courier leases one work's batches for a short visit and leaves all that it
// knows in the store, so no process need outlast a provider batch.
package courier

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/worker/model"
)

const (
	// A courier looks for due work after busyGap while any work has batched calls, and otherwise after idleGap.
	busyGap, idleGap = 200 * time.Millisecond, time.Second
	// shunGap is how long a courier leaves work to other workers, after a failure that may be its own worker's.
	shunGap = 5 * time.Second
)

// Config is what a courier needs.
type Config struct {
	Store   *store.Store
	Queue   queue.Queue
	Batches model.Batches
	// Lease is how long a lease lasts without a heartbeat.
	Lease time.Duration
	Log   *slog.Logger
}

// Run visits the work that is due until ctx ends. A request to create a provider batch then has stopGrace to finish.
func Run(ctx context.Context, config Config) {
	var visits sync.WaitGroup
	defer visits.Wait()
	var visiting sync.Map
	for ctx.Err() == nil {
		var due []string
		var anyBatched bool
		// A store that cannot be read is reported by the worker's other loops.
		_ = contain.Run(func() (err error) {
			due, anyBatched, err = config.Store.DueCouriers(ctx)
			return err
		})
		for _, work := range due {
			if _, already := visiting.LoadOrStore(work, true); !already {
				visits.Go(func() {
					defer visiting.Delete(work)
					if err := contain.Run(func() error { sleep(ctx, attend(ctx, config, work)); return nil }); err != nil {
						config.Log.Error("leaving provider batches to other workers", "work", work, "error", err)
						sleep(ctx, longestGap)
					}
				})
			}
		}
		if anyBatched {
			sleep(ctx, busyGap)
		} else {
			sleep(ctx, idleGap)
		}
	}
}

// attend makes one visit under a lease, and returns how long this courier should then stay away.
func attend(ctx context.Context, config Config, work string) time.Duration {
	config.Log = config.Log.With("work", work)
	began := time.Now()
	lease, err := config.Store.ClaimCourier(ctx, work, config.Lease)
	if errors.Is(err, store.ErrNoJob) || ctx.Err() != nil && err != nil {
		return 0
	}
	if err != nil {
		config.Log.Warn("leaving provider batches to other workers", "error", err)
		return shunGap
	}
	v := &visit{Config: config, lease: lease, next: lease.Now().Add(longestGap)}
	leased, stop := keepAlive(ctx, lease, began, config.Lease)
	err = contain.Run(func() error { return v.run(ctx, leased) })
	stop()
	if err != nil {
		// The work may have been paused or cancelled meanwhile, so it is looked at again soon.
		v.again(lease.Now().Add(idleGap))
	}
	if err = errors.Join(txn.IgnoreConflict(err), lease.Release(context.WithoutCancel(ctx), v.next)); err != nil && ctx.Err() == nil {
		config.Log.Warn("a visit to provider batches failed, and will be made again", "error", err)
	}
	if _, panicked := errors.AsType[*contain.PanicError](err); panicked || v.unfit {
		return shunGap
	}
	return 0
}

// keepAlive renews a lease that was claimed after a time. Its context ends no later than the lease does, even if the store
// cannot be reached. So a courier that takes over knows that no request of this one is still to be sent.
func keepAlive(ctx context.Context, lease *store.CourierLease, claimed time.Time, term time.Duration) (leased context.Context, stop func()) {
	leased, abandon := context.WithCancel(context.WithoutCancel(ctx))
	expiry := time.AfterFunc(term-time.Since(claimed), abandon)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for sleep(leased, term/4); leased.Err() == nil; sleep(leased, term/4) {
			if began := time.Now(); contain.Run(func() error { return lease.Renew(leased) }) == nil {
				expiry.Reset(term - time.Since(began))
			}
		}
	})
	return leased, func() {
		abandon()
		renewing.Wait()
		expiry.Stop()
	}
}

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
