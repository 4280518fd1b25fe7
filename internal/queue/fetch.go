package queue

import (
	"context"
	"time"

	"agentfleet/protocol"
)

// failedPullGap keeps a queue that is away from being asked in a tight loop.
const failedPullGap = 200 * time.Millisecond

// Fetch is Pull for a loop: a failure shows only as a channel that closes after a short pause, and
// the caller may walk away when ctx ends, after which whatever still arrives is handed back.
func Fetch(ctx context.Context, queue Queue, lane protocol.Lane, limit int, wait time.Duration) <-chan Delivery {
	fetched := make(chan Delivery)
	go func() {
		defer close(fetched)
		start, count := time.Now(), 0
		if deliveries, err := queue.Pull(lane, limit, wait); err == nil {
			for delivery := range deliveries {
				count++
				select {
				case fetched <- delivery:
				case <-ctx.Done():
					delivery.Return()
				}
			}
		}
		if count == 0 && wait > 0 {
			select {
			case <-time.After(failedPullGap - time.Since(start)):
			case <-ctx.Done():
			}
		}
	}()
	return fetched
}
