package spool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"

	"agentfleet/protocol"
)

// Batch is a batch with all its tickets. Its two long lists take the place of those of the view and its facts, which are empty.
type Batch struct {
	protocol.BatchView
	Tickets *List[protocol.TicketView]
	Similar *List[protocol.Similar]
}

// ReadTickets reads the batch's tickets, a page of some size at a time.
func (b *Batch) ReadTickets(size int, read func(protocol.Page) ([]protocol.TicketView, error)) error {
	tickets, err := Collect(Paged(size, func(page protocol.Page) ([]protocol.TicketView, bool, error) {
		tickets, err := read(page)
		return tickets, page.Offset+page.Limit < b.Counts.Total, err
	}))
	if err == nil {
		b.Tickets = tickets
	}
	return cmp.Or(err, b.Err())
}

// BatchOf takes a batch that is in memory.
func BatchOf(view protocol.BatchView) *Batch {
	b := &Batch{BatchView: view, Tickets: Of(view.Tickets...), Similar: Of[protocol.Similar]()}
	if b.BatchView.Tickets = nil; view.Facts != nil && len(view.Facts.Similar) > 0 {
		b.Similar, b.Facts = Of(view.Facts.Similar...), new(*view.Facts)
		b.Facts.Similar = []protocol.Similar{}
	}
	return b
}

// Err is the first failure of either list.
func (b *Batch) Err() error { return cmp.Or(b.Tickets.Err(), b.Similar.Err()) }

// Close frees both lists. A nil batch has none.
func (b *Batch) Close() {
	if b != nil {
		b.Tickets.Close()
		b.Similar.Close()
	}
}

// ReadView reads the JSON of a batch without its tickets.
func (b *Batch) ReadView(from io.Reader) error {
	in := json.NewDecoder(from)
	return readAround(in, &b.BatchView, "facts", func() error { return b.readFacts(in) })
}

// ReadFacts reads the JSON of the batch's facts.
func (b *Batch) ReadFacts(from io.Reader) error { return b.readFacts(json.NewDecoder(from)) }

func (b *Batch) readFacts(in *json.Decoder) error {
	b.Facts = &protocol.Facts{}
	return readAround(in, b.Facts, "similar", func() error {
		if opening, err := in.Token(); err != nil || opening == nil {
			return err
		}
		for b.Facts.Similar = []protocol.Similar{}; in.More(); {
			var similar protocol.Similar
			if err := in.Decode(&similar); err != nil {
				return err
			}
			b.Similar.Add(similar)
		}
		_, err := in.Token()
		return err
	})
}

// readAround decodes an object, and has the value of one field read by a function, since Decode holds a whole value in memory.
func readAround[T any](in *json.Decoder, into *T, field string, readField func() error) error {
	if opening, err := in.Token(); err != nil {
		return err
	} else if opening != json.Delim('{') {
		return fmt.Errorf("the JSON around %q is not an object", field)
	}
	others := protocol.Vars{}
	for in.More() {
		token, err := in.Token()
		if name, _ := token.(string); err == nil && name == field {
			err = readField()
		} else if err == nil {
			var value json.RawMessage
			err = in.Decode(&value)
			others[name] = value
		}
		if err != nil {
			return err
		}
	}
	if _, err := in.Token(); err != nil {
		return err
	}
	text, err := protocol.PlainJSON(others)
	return cmp.Or(err, json.Unmarshal(text, into))
}

// Outline is the view to put in a Document, for Fill.
func (b *Batch) Outline() protocol.BatchView {
	view := b.BatchView
	view.Tickets = []protocol.TicketView{}
	return view
}

// Fill writes the batch's likely duplicates, and then the given tickets, into a document that has the batch's Outline at its top.
func (b *Batch) Fill(d *Document, tickets iter.Seq[protocol.TicketView]) {
	Fill(d, b.Similar, "facts", "similar")
	fill(d, tickets, "tickets")
	d.err = cmp.Or(d.err, b.Tickets.Err())
}
