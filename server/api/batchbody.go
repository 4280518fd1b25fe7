package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

// A batch's options are needed before its first ticket is stored, but JSON gives keys no order. The server buffers
// the tickets of this much of the body, so that only larger requests have to put "tickets" last.
const maxBufferedBytes = 8 << 20

// batchSubmission is the body that starts a batch.
type batchSubmission struct {
	protocol.BatchRequest
	Tickets []protocol.BatchTicket `json:"tickets"`
}

// writeBatchBody encodes a batchSubmission one ticket at a time.
func writeBatchBody(w io.Writer, options protocol.BatchRequest, tickets []protocol.BatchTicket) error {
	head, err := json.Marshal(batchSubmission{BatchRequest: options, Tickets: []protocol.BatchTicket{}})
	if err != nil {
		return err
	}
	// A buffered writer keeps its first error for Encode or Flush to return.
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("]}")))
	encoder := json.NewEncoder(out)
	for i, ticket := range tickets {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		if err := encoder.Encode(ticket); err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}")
	return out.Flush()
}

// batchBody decodes a batchSubmission in bounded memory.
type batchBody struct {
	*body
	options  protocol.BatchRequest
	buffered []protocol.BatchTicket
	count    int
	// streaming is set while there are tickets still to be read from the body.
	streaming bool
}

// readHead reads the options, and the tickets that fit in the buffer.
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
			listed, err = true, b.bufferTickets()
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
	if fields := fieldsOf[batchSubmission](); !slices.Contains(fields, key) {
		return protocol.Refuse(protocol.Invalid, "the request has an unknown field %.100q%s", key, suggest.Hint(key, fields))
	}
	var value json.RawMessage
	if err := b.Decode(&value); err != nil {
		return b.explain(err, nil)
	}
	if err := json.Unmarshal(fmt.Appendf(nil, "{%q:%s}", key, value), &b.options); err != nil {
		return b.explain(err, nil)
	}
	return nil
}

func (b *batchBody) bufferTickets() error {
	if err := b.expect('[', `"tickets" must be a list`); err != nil {
		return err
	}
	for {
		if b.InputOffset() > maxBufferedBytes {
			b.streaming = true
			return nil
		}
		ticket, ok, err := b.nextTicket()
		if !ok {
			return err
		}
		b.buffered = append(b.buffered, ticket)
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

// tickets yields a final error if the end of the body is invalid. That error keeps the batch from starting.
func (b *batchBody) tickets(yield func(protocol.BatchTicket, error) bool) {
	for _, ticket := range b.buffered {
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
		return protocol.Refuse(protocol.Invalid, `in a request of over %d MiB, "tickets" must be the last field`, maxBufferedBytes>>20)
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
