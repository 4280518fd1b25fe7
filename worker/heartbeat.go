package worker

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
)

// longestHeartbeat bounds how long a cancellation takes to reach a call in flight.
const longestHeartbeat = time.Second

// keepAlive renews a lease until leased ends, and ends leased if the work must stop. Call wait after leased has ended.
//
// The heartbeat is a timer because a goroutine for each lease would add a stack to every call in flight.
func (w *Worker) keepAlive(leased context.Context, abandon context.CancelCauseFunc, lease *store.Lease, delivery queue.Delivery) (wait func()) {
	gap := min(w.config.Lease/4, longestHeartbeat)
	// timers is empty while a beat is under way.
	timers := make(chan *time.Timer, 1)
	timers <- time.AfterFunc(gap, func() {
		timer, next := <-timers, time.Now().Add(gap)
		defer func() { timers <- timer }()
		if leased.Err() != nil {
			return
		}
		delivery.Extend()
		// Any other failure leaves the call running: the call is being paid for, and the store may come back.
		err := contain.Run(func() error { return lease.Renew(leased) })
		if errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrCancelled) {
			abandon(err)
		} else if errors.Is(err, engine.ErrBroken) {
			abandon(store.ErrLeaseLost)
		}
		timer.Reset(time.Until(next))
	})
	return func() {
		timer := <-timers
		timer.Stop()
		timers <- timer
	}
}
