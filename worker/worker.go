// Package worker takes jobs from the queue and runs them, one step at a time. It keeps no state and
// knows nothing of pipelines, so any number of workers may start and die at any moment.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/tool"
)

// pullWait is how long one request for messages stands.
const pullWait = 2 * time.Second

// Config is what a worker needs. Every field but Tracer is required.
type Config struct {
	Store  *store.Store
	Queue  queue.Queue
	Models model.Caller
	Tools  tool.Finder
	// Slots is how many steps run at once.
	Slots int
	// Lease is how long a job stays this worker's without a heartbeat.
	Lease  time.Duration
	Log    *slog.Logger
	Tracer telemetry.Tracer
}

// Worker runs jobs.
type Worker struct {
	config   Config
	inUse    atomic.Int64
	draining atomic.Bool
}

// New returns a worker that does nothing until Run.
func New(config Config) *Worker {
	if config.Tracer == nil {
		config.Tracer = telemetry.NoTracer{}
	}
	return &Worker{config: config}
}

// Run takes jobs until ctx ends. It then lets the calls in flight finish, saves them, hands back the
// jobs that need more, and returns nil.
func (w *Worker) Run(ctx context.Context) error {
	f := fetcher{Worker: w, free: w.config.Slots, freed: make(chan struct{}, w.config.Slots)}
	f.run(ctx)
	w.draining.Store(true)
	f.running.Wait()
	return nil
}

// fetcher asks for as many messages as there are free slots, those of single runs first.
type fetcher struct {
	*Worker
	free    int
	freed   chan struct{}
	running sync.WaitGroup
	// singles and batches are the open requests, or nil.
	singles, batches <-chan queue.Delivery
}

func (f *fetcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		f.request(ctx)
		select {
		case <-ctx.Done():
		case <-f.freed:
			f.free++
		case delivery, ok := <-f.singles:
			f.singles = nil
			if ok {
				f.start(ctx, delivery)
			}
		case delivery, ok := <-f.batches:
			if ok {
				f.start(ctx, delivery)
			} else {
				f.batches = nil
			}
		}
	}
}

// request opens a request on each lane that has none. While one stands on the single lane, that lane
// is known to be empty; otherwise it is emptied first.
func (f *fetcher) request(ctx context.Context) {
	for len(f.freed) > 0 {
		<-f.freed
		f.free++
	}
	if f.free > 0 && f.singles == nil {
		for delivery := range queue.Fetch(ctx, f.config.Queue, protocol.LaneSingle, f.free, 0) {
			f.start(ctx, delivery)
		}
	}
	if f.free > 0 && f.singles == nil {
		f.singles = queue.Fetch(ctx, f.config.Queue, protocol.LaneSingle, 1, pullWait)
	}
	if f.free > 0 && f.batches == nil {
		f.batches = queue.Fetch(ctx, f.config.Queue, protocol.LaneBatch, f.free, pullWait)
	}
}

// start gives a delivery a slot. The two lanes' requests overlap, so there may be none left. The
// message then goes back at once, since the next free slot may be another worker's.
func (f *fetcher) start(ctx context.Context, delivery queue.Delivery) {
	if f.free == 0 || ctx.Err() != nil {
		delivery.Return()
		return
	}
	f.free--
	f.running.Go(func() {
		f.inUse.Add(1)
		f.handle(ctx, delivery)
		f.inUse.Add(-1)
		f.freed <- struct{}{}
	})
}
