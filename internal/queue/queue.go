// Package queue carries signals between dispatchers and workers over NATS JetStream. It only
// delivers: the store is the source of truth, and every signal can be rebuilt from it.
package queue

import (
	"context"
	"time"

	"agentfleet/protocol"
)

// Queue is what dispatchers and workers need from NATS. It is safe for concurrent use.
type Queue interface {
	// Publish sends each signal on its lane under a fresh message id, and waits until all are stored.
	Publish(ctx context.Context, signals ...protocol.Signal) error
	// Pull asks for up to limit messages and delivers their signals as they arrive. The channel is closed once
	// limit have come, wait has passed or the request has failed; a wait of zero takes only what is
	// ready. The caller reads the channel to its end. A message that is not a signal is dropped.
	Pull(lane protocol.Lane, limit int, wait time.Duration) (<-chan Delivery, error)
	// Ensure creates the stream and its consumers where they are missing. The epoch that it returns
	// changes whenever the stream was made anew, and so has lost its messages.
	Ensure(ctx context.Context) (epoch string, err error)
}

// Delivery is one signal that was received. Its replies are best effort: a lost one costs a redelivery at most.
type Delivery interface {
	Signal() protocol.Signal
	// Ack removes the message from the queue.
	Ack()
	// Return hands the message back for immediate redelivery.
	Return()
	// Extend restarts the time left to acknowledge it.
	Extend()
}
