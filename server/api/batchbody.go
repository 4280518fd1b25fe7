package api

import (
	"encoding/json"
	"fmt"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

// A batch's options are needed before its first ticket is stored, yet JSON gives keys no order. Up to
// this much of the body is held back, so that only larger requests have to put "tickets" last.
const heldBackBytes = 8 << 20

// batchBody reads {OPTIONS, "tickets": [...]} in bounded memory.
type batchBody struct {
	*body
	request protocol.BatchRequest
	held    []protocol.BatchTicket
	count   int
	// streaming is set while there are tickets still to be read from the body.
	streaming bool
}

// readHead reads the options, and as many tickets as are held back.
func (b *batchBody) readHead() error {
	if err := b.expect('{', "the request must be a JSON object"); err != nil {
		return err
	}
	listed := false
	for b.more("an option") {
		token, err := b.Token()
		if err != nil {
			return b.explain(err, nil)
		}
		switch key, _ := token.(string); {
		case key != "tickets":
			err = b.readOption(key)
		case listed:
			err = protocol.Refuse(protocol.Invalid, `the request has "tickets" twice`)
		default:
			listed, err = true, b.holdTickets()
		}
		if err != nil || b.streaming {
			return err
		}
	}
	if err := b.closeObject(); err != nil {
		return err
	}
	if !listed {
		return protocol.Refuse(protocol.Invalid, `the request has no "tickets"; list them like "tickets": [{"key": "OPS-1", "title": "..."}]`)
	}
	return nil
}

func (b *batchBody) readOption(key string) error {
	if options := fieldsOf[protocol.BatchRequest](); !slices.Contains(options, key) {
		return protocol.Refuse(protocol.Invalid, "the request has an unknown field %.100q%s", key, suggest.Hint(key, append(options, "tickets")))
	}
	var value json.RawMessage
	if err := b.Decode(&value); err != nil {
		return b.explain(err, nil)
	}
	if err := json.Unmarshal(fmt.Appendf(nil, "{%q:%s}", key, value), &b.request); err != nil {
		return b.explain(err, nil)
	}
	return nil
}

func (b *batchBody) holdTickets() error {
	if err := b.expect('[', `"tickets" must be a list`); err != nil {
		return err
	}
	for {
		if b.InputOffset() > heldBackBytes {
			b.streaming = true
			return nil
		}
		ticket, ok, err := b.nextTicket()
		if !ok {
			return err
		}
		b.held = append(b.held, ticket)
	}
}

// nextTicket reports false at an error, or once it has read the end of the list.
func (b *batchBody) nextTicket() (ticket protocol.BatchTicket, ok bool, _ error) {
	if !b.more(fmt.Sprintf("ticket %d", b.count+1)) {
		return ticket, false, b.expect(']', "the list of tickets is not closed")
	}
	if b.count++; b.count > protocol.MaxBatchTickets {
		return ticket, false, protocol.Refuse(protocol.TooLarge, "a batch takes at most %d tickets; split it", protocol.MaxBatchTickets)
	}
	if err := b.Decode(&ticket); err != nil {
		return ticket, false, b.explain(err, fieldsOf[protocol.BatchTicket]())
	}
	return ticket, true, nil
}

// tickets yields an error last if the body ends badly, which keeps the batch from starting.
func (b *batchBody) tickets(yield func(protocol.BatchTicket, error) bool) {
	for _, ticket := range b.held {
		if !yield(ticket, nil) {
			return
		}
	}
	for b.streaming {
		ticket, ok, err := b.nextTicket()
		if !ok && err == nil {
			b.streaming, err = false, b.closeStreamed()
		}
		if ok || err != nil {
			b.streaming = yield(ticket, err) && ok
		}
	}
}

func (b *batchBody) closeStreamed() error {
	if b.more("an option") {
		return protocol.Refuse(protocol.Invalid, `in a request of over %d MiB, "tickets" must be the last field`, heldBackBytes>>20)
	}
	return b.closeObject()
}

func (b *batchBody) closeObject() error {
	if err := b.expect('}', "the request's object is not closed"); err != nil {
		return err
	}
	return b.end()
}

func (b *batchBody) more(subject string) bool {
	b.allow(subject, maxValueBytes)
	return b.More()
}

func (b *batchBody) expect(delimiter json.Delim, otherwise string) error {
	b.allow(b.subject, maxValueBytes)
	token, err := b.Token()
	if err != nil {
		return b.explain(err, nil)
	}
	if token != delimiter {
		return protocol.Refuse(protocol.Invalid, "%s", otherwise)
	}
	return nil
}
