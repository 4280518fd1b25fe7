package worker

import (
	"context"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

// report is what remains to be done once a lease is over: publish its signals, then acknowledge its message.
type report struct {
	signals  []protocol.Signal
	delivery queue.Delivery
}

// sendReports works until reports is closed. Those that arrive while the queue confirms one go out together.
func (w *Worker) sendReports(ctx context.Context, reports <-chan report) {
	for first := range reports {
		signals, deliveries := first.signals, []queue.Delivery{first.delivery}
		for range len(reports) {
			next := <-reports
			signals, deliveries = append(signals, next.signals...), append(deliveries, next.delivery)
		}
		if err := w.config.Queue.Publish(ctx, signals...); err != nil {
			w.config.Log.Warn("leaving messages to the sweeper", "messages", len(signals), "error", err)
		}
		for _, delivery := range deliveries {
			delivery.Ack()
		}
	}
}
