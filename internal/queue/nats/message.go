package nats

import (
	"bytes"
	"encoding/json"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

// resultsPerMessage spares the server most of its work on results, and still spreads a crowd of them over
// the dispatchers. A step has a message to itself, since workers ask for as many as they have free slots.
const resultsPerMessage = 32

// parcel is the content of one message: signals of one lane, as a line of JSON each.
type parcel struct {
	lane    protocol.Lane
	body    []byte
	signals int
}

func pack(signals []protocol.Signal) (parcels []parcel) {
	for _, signal := range signals {
		if last := len(parcels) - 1; last < 0 || !parcels[last].takes(signal) {
			parcels = append(parcels, parcel{lane: signal.Lane})
		}
		line, _ := json.Marshal(signal) // Texts and a number always encode.
		open := &parcels[len(parcels)-1]
		open.body, open.signals = append(append(open.body, line...), '\n'), open.signals+1
	}
	return parcels
}

func (p parcel) takes(signal protocol.Signal) bool {
	return p.lane == protocol.LaneResult && signal.Lane == p.lane && p.signals < resultsPerMessage
}

// unpack returns nothing for a message that is not all signals.
func (q *Queue) unpack(lane protocol.Lane, message jetstream.Msg) (deliveries []queue.Delivery) {
	shared := &receipt{queue: q, message: message}
	for line := range bytes.Lines(message.Data()) {
		signal := protocol.Signal{Lane: lane}
		if json.Unmarshal(line, &signal) != nil || signal.Run == "" {
			return nil
		}
		deliveries = append(deliveries, delivery{receipt: shared, signal: signal})
	}
	shared.unanswered.Store(int64(len(deliveries)))
	return deliveries
}

// delivery implements queue.Delivery.
type delivery struct {
	*receipt
	signal protocol.Signal
}

func (d delivery) Signal() protocol.Signal { return d.signal }

// receipt answers for a message once each of its signals has been answered. If any is returned, all are.
type receipt struct {
	queue      *Queue
	message    jetstream.Msg
	unanswered atomic.Int64
	returned   atomic.Bool
}

func (r *receipt) Ack() {
	switch {
	case r.unanswered.Add(-1) > 0:
	case r.returned.Load():
		r.queue.reply(r.message.Nak)
	default:
		r.queue.reply(r.message.Ack)
	}
}

func (r *receipt) Return() {
	r.returned.Store(true)
	r.Ack()
}

func (r *receipt) Extend() { r.queue.reply(r.message.InProgress) }

func (q *Queue) reply(send func() error) {
	if !q.down.Load() {
		_ = send() // a lost reply costs a redelivery at most
	}
}
