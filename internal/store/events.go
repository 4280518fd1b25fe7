package store

import (
	"context"
	"slices"
	"strings"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

const (
	// keptEvents bounds an owner's events. A watcher that falls further behind sees a gap in the cursors.
	keptEvents = 1000
	// eventErrorBytes keeps the list small; the whole error is on the step.
	eventErrorBytes = 500
)

func (c *change) event(owner string, event protocol.Event) {
	event.At = c.now
	if len(event.Error) > eventErrorBytes {
		event.Error = strings.ToValidUTF8(event.Error[:eventErrorBytes], "") + "…"
	}
	c.write(engine.Append{Key: eventsKey(owner), Item: encode(c, event), Keep: keptEvents})
	c.count(workKey(owner), eventsField, 1)
}

// Events returns the transitions of a batch or a run that follow a cursor.
func (s *Store) Events(ctx context.Context, id string, after int64) ([]protocol.Event, error) {
	if !protocol.IsBatch(id) && !protocol.IsRun(id) {
		return nil, notFound("run or batch", id)
	}
	owner := ownerOf(id)
	// Watchers poll, so the first try reads only as far back as one that keeps up needs.
	for tail := 32; ; tail = keptEvents {
		reading, err := s.read(ctx,
			engine.Hash{Key: workKey(owner), Fields: []string{gateField, eventsField}},
			engine.List{Key: eventsKey(owner), Start: -tail, Stop: -1})
		if err != nil {
			return nil, err
		}
		head, items := fieldsOf(reading.Answers[0]), reading.Answers[1].Items
		if !protocol.Lifecycle(head.text(gateField)).Visible() {
			return nil, notFound("run or batch", id)
		}
		last := head.int(eventsField)
		unseen := max(last-max(after, 0), 0)
		if unseen > int64(tail) && tail < keptEvents {
			continue
		}
		events, err := decodeList[protocol.Event](items[max(int64(len(items))-unseen, 0):])
		for i := range events {
			events[i].Cursor = last - int64(len(events)-1-i)
		}
		return slices.DeleteFunc(events, func(e protocol.Event) bool { return id != owner && e.Run != id }), err
	}
}
