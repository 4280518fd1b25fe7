package dispatcher

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"agentfleet/internal/contain"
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
	var applying errgroup.Group
	applying.SetLimit(appliers)
	defer applying.Wait() //nolint:errcheck // No applier returns an error.
	var deliveries <-chan queue.Delivery
	for ctx.Err() == nil {
		if deliveries == nil {
			deliveries = queue.Fetch(ctx, d.config.Queue, protocol.LaneResult, appliers, resultWait)
		}
		select {
		case <-ctx.Done():
		case delivery, open := <-deliveries:
			if !open {
				deliveries = nil
				continue
			}
			applying.Go(func() error {
				// A result that cannot be applied now has a timer, and the sweeper reports the cause.
				_ = contain.Run(func() error { return d.Advance(ctx, delivery.Signal().Run) })
				delivery.Ack()
				d.wakeNow.send()
				return nil
			})
		}
	}
}
