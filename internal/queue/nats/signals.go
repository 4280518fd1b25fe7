package nats

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

// publishWindow is how many messages one call has in flight: few enough for the server to store well within requestTimeout.
const publishWindow = 256

// Publish implements queue.Queue.
func (q *Queue) Publish(ctx context.Context, signals ...protocol.Signal) error {
	for window := range slices.Chunk(signals, publishWindow) {
		if err := q.publish(ctx, window); err != nil {
			return fmt.Errorf("publish to NATS: %w", err)
		}
	}
	return nil
}

func (q *Queue) publish(ctx context.Context, signals []protocol.Signal) (err error) {
	confirmations := make([]jetstream.PubAckFuture, len(signals))
	for i, signal := range signals {
		body, _ := json.Marshal(signal) // Texts and a number always encode.
		if q.down.Load() {
			return errDisconnected
		}
		// Each message gets a new id, or the server would drop a deliberate repeat as a duplicate.
		if confirmations[i], err = q.js.PublishAsync(subject(signal.Lane), body, jetstream.WithMsgID(rand.Text())); err != nil {
			return err
		}
	}
	for _, confirmation := range confirmations {
		select {
		case <-confirmation.Ok():
		case err := <-confirmation.Err():
			return err
		case <-q.closed:
			return errDisconnected
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Pull implements queue.Queue.
func (q *Queue) Pull(lane protocol.Lane, limit int, wait time.Duration) (<-chan queue.Delivery, error) {
	batch, err := q.fetch(lane, limit, wait)
	if err != nil {
		return nil, fmt.Errorf("pull from the %s lane: %w", lane, err)
	}
	deliveries := make(chan queue.Delivery, limit)
	go q.forward(lane, batch, deliveries)
	return deliveries, nil
}

func (q *Queue) fetch(lane protocol.Lane, limit int, wait time.Duration) (jetstream.MessageBatch, error) {
	consumer, err := q.consumer(lane)
	switch {
	case err != nil:
		return nil, err
	case limit < 1:
		return nil, fmt.Errorf("the limit is %d, and must be at least 1", limit)
	case wait <= 0:
		return consumer.FetchNoWait(limit)
	case wait < requestTimeout: // the client gives up by itself a second after wait
		return consumer.Fetch(limit, jetstream.FetchMaxWait(wait))
	default: // two missed heartbeats end the pull
		return consumer.Fetch(limit, jetstream.FetchMaxWait(wait), jetstream.FetchHeartbeat(requestTimeout/2))
	}
}

func (q *Queue) forward(lane protocol.Lane, batch jetstream.MessageBatch, deliveries chan<- queue.Delivery) {
	defer close(deliveries)
	for messages := batch.Messages(); ; {
		select {
		case <-q.closed:
			return
		case message, more := <-messages:
			if !more {
				// Forgetting the consumer makes the next Pull look it up and report the failure, so that its caller backs off.
				if batch.Error() != nil {
					q.setConsumer(lane, nil)
				}
				return
			}
			signal := protocol.Signal{Lane: lane}
			if json.Unmarshal(message.Data(), &signal) != nil || signal.Run == "" {
				q.log.Warn("dropped a message that is not a signal", "lane", lane, "bytes", len(message.Data()))
				q.reply(message.Term)
				continue
			}
			deliveries <- delivery{queue: q, message: message, signal: signal}
		}
	}
}

func (q *Queue) consumer(lane protocol.Lane) (jetstream.Consumer, error) {
	q.mu.Lock()
	known := q.consumers[lane]
	q.mu.Unlock()
	if known != nil && !q.down.Load() {
		return known, nil
	}
	consumer, err := ask(context.Background(), q, func(ctx context.Context) (jetstream.Consumer, error) {
		return q.js.Consumer(ctx, streamName, string(lane))
	})
	if err == nil {
		q.setConsumer(lane, consumer)
	}
	return consumer, err
}

func (q *Queue) setConsumer(lane protocol.Lane, consumer jetstream.Consumer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.consumers[lane] = consumer
}
