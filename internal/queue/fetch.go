package queue

import (
	"context"
	"time"

	"agentfleet/protocol"
)

// failedPullGap prevents a tight loop of pulls while the queue is unreachable.
const failedPullGap = 200 * time.Millisecond

// Fetch wraps Pull for use in a loop. On a failure, the channel just closes after a short pause. The caller may stop
// receiving when ctx ends; deliveries that arrive after that are returned to the queue.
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
