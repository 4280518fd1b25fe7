package worker

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/internal/store"
)

// longestHeartbeat bounds how long a cancellation takes to reach a call in flight.
const longestHeartbeat = time.Second

// keepAlive renews a lease until owned ends, and ends owned if the work must stop. Call wait once it has.
//
// It is a timer and not a goroutine, whose stack would be a sixth of what a call in flight holds.
func (w *Worker) keepAlive(owned context.Context, disown context.CancelCauseFunc, lease *store.Lease, delivery queue.Delivery) (wait func()) {
	gap := min(w.config.Lease/4, longestHeartbeat)
	// timers is empty while a beat is under way.
	timers := make(chan *time.Timer, 1)
	timers <- time.AfterFunc(gap, func() {
		timer, next := <-timers, time.Now().Add(gap)
		defer func() { timers <- timer }()
		if owned.Err() != nil {
			return
		}
		delivery.Extend()
		// Any other failure leaves the call running: it is being paid for, and the store may come back.
		if err := lease.Renew(owned); errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrCancelled) {
			disown(err)
		}
		timer.Reset(time.Until(next))
	})
	return func() {
		timer := <-timers
		timer.Stop()
		timers <- timer
	}
}
