// Package dispatcher decides what runs next. It applies the results that workers
// save, and finishes whatever a dead process left half done. Any number of dispatchers run at once,
// with no leader: each change is guarded, so doing the same work twice changes nothing.
package dispatcher

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// parallelism is how many runs one loop or request works on at once. Concurrent commits share a round
// trip or an fsync, so more of them raise the throughput at little cost.
const parallelism = 64

// Config is what a dispatcher needs.
type Config struct {
	Store *store.Store
	Queue queue.Queue
	// Budgets are this dispatcher's settings. The lowest setting of any running dispatcher applies.
	Budgets protocol.BudgetSettings
	// Retention is how long finished work is kept; zero keeps it for good.
	Retention time.Duration
	Log       *slog.Logger
	// Tracer may be nil.
	Tracer telemetry.Tracer
}

// Dispatcher is safe for concurrent use. Errors meant for users are *protocol.Refusal.
type Dispatcher struct {
	config Config
	store  *store.Store
	// sweepNow and wakeNow bring the next pass of the sweeper and the waker forward.
	sweepNow, wakeNow nudge
	// signalsInDoubt is set when the queue may have lost messages.
	signalsInDoubt atomic.Bool
	budgets        *accounts.BudgetSync
	// startingOverview is keyed by batch.
	startingOverview singleflight.Group
	// logged is the fleet's budgets as they were last logged. Only Start, and then one loop of Run, use it.
	logged protocol.Budgets
}

// New returns a dispatcher. Call Start and then Run.
func New(config Config) *Dispatcher {
	config.Tracer = cmp.Or[telemetry.Tracer](config.Tracer, telemetry.NoTracer{})
	return &Dispatcher{
		config: config, store: config.Store, sweepNow: make(nudge, 1), wakeNow: make(nudge, 1),
		budgets: accounts.NewBudgetSync(config.Store.DB, config.Budgets),
	}
}

// Start does what must precede the first submission and the first call.
func (d *Dispatcher) Start(ctx context.Context) error {
	if err := d.startBudgets(ctx); err != nil {
		return err
	}
	_, err := d.config.Queue.Ensure(ctx)
	return err
}

// Run keeps work moving until ctx ends, and then returns nil. It waits out a store or queue that is unavailable.
func (d *Dispatcher) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	loops.Go(func() { d.applyResults(ctx) })
	loops.Go(func() { d.repeat(ctx, "sweeping", d.sweepNow, d.sweep) })
	loops.Go(func() { d.repeat(ctx, "waking", d.wakeNow, d.wake) })
	loops.Go(func() { d.repeat(ctx, "checking the queue", nil, d.queueWatcher()) })
	loops.Go(func() { d.repeat(ctx, "freeing old idempotency keys", nil, d.expireKeys) })
	loops.Go(func() { d.repeat(ctx, "keeping the budgets", nil, d.syncBudgets) })
	loops.Go(func() { d.repeat(ctx, "deleting unused metrics", nil, d.pruneMetrics) })
	if d.config.Retention > 0 {
		loops.Go(func() { d.repeat(ctx, "deleting old work", nil, d.expire) })
	}
	loops.Wait()
	d.withdrawBudgets(ctx)
	return nil
}

// SweepSoon brings the sweeper's next pass forward, for a caller that has just made a timer due.
func (d *Dispatcher) SweepSoon() { d.sweepNow.send() }

// panicGap follows a pass that panicked, and so named no time.
const panicGap = time.Second

// pass does one round of a duty, and returns the time until the next.
type pass func(ctx context.Context) (time.Duration, error)

// repeat runs a duty's passes until ctx ends. It logs only the start and the end of a row of failures.
func (d *Dispatcher) repeat(ctx context.Context, duty string, now nudge, once pass) {
	for failing := false; ctx.Err() == nil; {
		gap := panicGap
		err := contain.Run(func() (err error) {
			gap, err = once(ctx)
			return err
		})
		switch {
		case ctx.Err() != nil:
		case err != nil && !failing:
			d.config.Log.Warn("a duty is failing, and will be tried again", "duty", duty, "error", err)
		case err == nil && failing:
			d.config.Log.Info("a duty works again", "duty", duty)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-now:
		case <-time.After(gap):
		}
	}
}

type nudge chan struct{}

func (n nudge) send() {
	select {
	case n <- struct{}{}:
	default:
	}
}
