package nats

import (
	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/protocol"
)

// delivery implements queue.Delivery.
type delivery struct {
	queue   *Queue
	message jetstream.Msg
	signal  protocol.Signal
}

func (d delivery) Signal() protocol.Signal { return d.signal }
func (d delivery) Ack()                    { d.queue.reply(d.message.Ack) }
func (d delivery) Return()                 { d.queue.reply(d.message.Nak) }
func (d delivery) Extend()                 { d.queue.reply(d.message.InProgress) }

// reply ignores a failure, since a lost reply costs a redelivery at most.
func (q *Queue) reply(send func() error) {
	if !q.down.Load() {
		_ = send()
	}
}
