package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

// Listen implements queue.Listener.
func (q *Queue) Listen(ctx context.Context, topic queue.Topic, take func(queue.Message) error) error {
	if q.down.Load() {
		return errDisconnected
	}
	if topic.Stream != "" {
		return q.consume(ctx, topic, take)
	}
	subscription, err := q.conn.QueueSubscribeSync(topic.Subject, topic.Group)
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It fails only if the subscription has ended.
	if err := q.conn.FlushTimeout(requestTimeout); err != nil {
		return err
	}
	q.log.Info("listening for events", "subject", topic.Subject)
	// Draining delivers the messages that have already arrived, because the server will not send them again.
	defer context.AfterFunc(ctx, func() { _ = subscription.Drain() })()
	for {
		next, err := subscription.NextMsg(requestTimeout / 8)
		switch {
		case err == nil:
			if err := take(message(next.Subject, next.Header, next.Data)); err != nil {
				return err
			}
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, natsgo.ErrSlowConsumer):
			q.log.Error("events came faster than they could be stored, and some were dropped; give the trigger a stream", "subject", topic.Subject)
		case !errors.Is(err, natsgo.ErrTimeout):
			return err
		}
	}
}

func message(subject string, header natsgo.Header, data []byte) queue.Message {
	return queue.Message{Subject: subject, ID: header.Get(natsgo.MsgIdHdr), Data: data}
}

func (q *Queue) consume(ctx context.Context, topic queue.Topic, take func(queue.Message) error) error {
	consumer, err := ask(ctx, q, func(ctx context.Context) (jetstream.Consumer, error) {
		return q.js.CreateOrUpdateConsumer(ctx, topic.Stream, jetstream.ConsumerConfig{
			Durable: topic.Group, FilterSubject: topic.Subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: q.ackWait,
			// A new trigger skips the stream's old messages, which would cost money. A removed trigger's consumer expires.
			DeliverPolicy: jetstream.DeliverNewPolicy, InactiveThreshold: protocol.IdempotencyKeyLife,
		})
	})
	if err != nil {
		return fmt.Errorf("stream %s: %w", topic.Stream, err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(1), jetstream.PullExpiry(5*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	q.log.Info("listening for events", "subject", topic.Subject, "stream", topic.Stream)
	for {
		next, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		metadata, err := next.Metadata()
		if err != nil {
			return err
		}
		m := message(next.Subject(), next.Headers(), next.Data())
		if m.ID == "" {
			// The timestamp distinguishes a recreated stream from the old one.
			m.ID = fmt.Sprint(metadata.Stream, " ", metadata.Sequence.Stream, " ", metadata.Timestamp.UnixNano())
		}
		if err := take(m); err != nil {
			return err
		}
		_ = next.Ack() // A redelivered message is recognised by its id.
	}
}
