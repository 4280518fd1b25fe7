package worker

import (
	"context"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// pullWait is how long one request for messages stays open.
const pullWait = 2 * time.Second

// fetcher asks for as many messages as there are free slots, those of single runs first.
type fetcher struct {
	queue queue.Queue
	store *txn.DB
	free  int
	freed chan struct{}
	// handle starts work on a delivery that has been given a slot. That work ends with a send on freed.
	handle func(queue.Delivery)
	// singles and batches are the open requests, or nil.
	singles, batches <-chan queue.Delivery
}

// run takes no message while the store is away. Only this worker may be cut off from the store, and it would then
// keep the jobs from the others.
func (f *fetcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		f.fetch(ctx)
		for ctx.Err() == nil && f.store.Away() {
			_, _ = f.store.Begin(ctx) // The call waits for the store, and Away has its outcome.
		}
	}
}

func (f *fetcher) fetch(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f.singles, f.batches = nil, nil
	for ctx.Err() == nil && !f.store.Away() {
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

// request opens a request on each lane that has none. An open request on the single lane shows that
// the lane is empty. If none is open, all waiting steps of single runs are taken before any batch step.
func (f *fetcher) request(ctx context.Context) {
	for len(f.freed) > 0 {
		<-f.freed
		f.free++
	}
	if f.free > 0 && f.singles == nil {
		for delivery := range queue.Fetch(ctx, f.queue, protocol.LaneSingle, f.free, 0) {
			f.start(ctx, delivery)
		}
	}
	if f.free > 0 && f.singles == nil {
		f.singles = queue.Fetch(ctx, f.queue, protocol.LaneSingle, 1, pullWait)
	}
	if f.free > 0 && f.batches == nil {
		f.batches = queue.Fetch(ctx, f.queue, protocol.LaneBatch, f.free, pullWait)
	}
}

// start gives a delivery a slot. The two lanes' requests overlap, so no slot may be left. The
// message then goes back at once, since the next free slot may be another worker's.
func (f *fetcher) start(ctx context.Context, delivery queue.Delivery) {
	if f.free == 0 || ctx.Err() != nil || f.store.Away() {
		delivery.Return()
		return
	}
	f.free--
	f.handle(delivery)
}
