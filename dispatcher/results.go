package dispatcher

import (
	"context"
	"sync"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

const (
	// appliers is how many results are applied at once. Concurrent commits share round trips
	// and fsyncs, which makes each cheaper.
	appliers = 256
	// One pull request asks for a message for each applier, and stays open for resultWait.
	resultWait = 2 * time.Second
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
			deliveries = queue.Fetch(ctx, d.config.Queue, protocol.LaneResult, appliers, resultWait)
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
