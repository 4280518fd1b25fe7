// Package worker takes jobs from the queue and runs them, one step at a time. It keeps no state, and leaves
// pipelines to its Scheduler, so any number of workers may start and die at any moment.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/telemetry"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/courier"
	"agentfleet/worker/model"
)

// Scheduler is the part of a dispatcher that a worker calls with each result. See dispatcher.Dispatcher.Finish.
type Scheduler interface {
	Finish(
		ctx context.Context, lease *store.Lease, offer *store.Offer, result protocol.Result, last ...store.Observation,
	) (*store.Lease, []protocol.Signal, error)
}

// Config is what a worker needs. Every field but Batches, Repositories and Tracer is required.
type Config struct {
	Store     *store.Store
	Queue     queue.Queue
	Scheduler Scheduler
	Models    model.Caller
	// Batches is needed only for economy work.
	Batches model.Batches
	Tools   tool.Finder
	// Repositories is needed only for work that has a git resource.
	Repositories *repository.Cache
	// Slots is how many steps run at once.
	Slots int
	// Lease is how long a lease lasts without a heartbeat.
	Lease  time.Duration
	Log    *slog.Logger
	Tracer telemetry.Tracer
}

// Worker runs jobs.
type Worker struct {
	config   Config
	id       string
	inUse    atomic.Int64
	draining atomic.Bool
	// working is all that Run waits for.
	working sync.WaitGroup
}

// New returns a worker that does nothing until Run.
func New(config Config) *Worker {
	config.Tracer = cmp.Or[telemetry.Tracer](config.Tracer, telemetry.NoTracer{})
	return &Worker{config: config, id: rand.Text()}
}

// Run takes jobs until ctx ends. It then lets the calls in flight finish, saves them, releases the
// jobs that are not finished, and returns nil.
func (w *Worker) Run(ctx context.Context) error {
	f := fetcher{queue: w.config.Queue, store: w.config.Store.DB, free: w.config.Slots, freed: make(chan struct{}, w.config.Slots)}
	f.handle = func(delivery queue.Delivery) {
		w.working.Go(func() {
			w.inUse.Add(1)
			w.handle(ctx, delivery)
			w.inUse.Add(-1)
			f.freed <- struct{}{}
		})
	}
	if c := w.config; c.Batches != nil {
		w.working.Go(func() {
			courier.Run(ctx, courier.Config{Store: c.Store, Queue: c.Queue, Batches: c.Batches, Lease: c.Lease, Log: c.Log})
		})
	}
	f.run(ctx)
	w.draining.Store(true)
	w.working.Wait()
	return nil
}
