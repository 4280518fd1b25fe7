package dispatcher

import (
	"context"
	"sync"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

const (
	// appliers is how many results are applied at once. Their reads and commits share round trips and
	// fsyncs, so more of them cost less each.
	appliers = 256
	// One request asks for resultMessages, and stands for resultWait.
	resultMessages = 64
	resultWait     = 2 * time.Second
)

// applyResults advances the runs that workers report on.
func (d *Dispatcher) applyResults(ctx context.Context) {
	results := make(chan queue.Delivery, appliers)
	var applying sync.WaitGroup
	defer applying.Wait()
	defer close(results)
	for range appliers {
		applying.Go(func() {
			for result := range results {
				// A result that cannot be applied now has a timer, and the sweeper reports the cause.
				_ = d.advance(ctx, result.Signal().Run, false)
				result.Ack()
				d.wakeNow.send()
			}
		})
	}
	var deliveries <-chan queue.Delivery
	for ctx.Err() == nil {
		if deliveries == nil {
			deliveries = queue.Fetch(ctx, d.config.Queue, protocol.LaneResult, resultMessages, resultWait)
		}
		select {
		case <-ctx.Done():
		case delivery, open := <-deliveries:
			if open {
				results <- delivery
			} else {
				deliveries = nil
			}
		}
	}
}
