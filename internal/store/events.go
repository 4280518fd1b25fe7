package store

import (
	"context"
	"slices"
	"strings"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

const (
	// keptEvents bounds the events of a batch or a single run. A watcher that falls further behind sees a gap in the cursors.
	keptEvents = 1000
	// eventErrorBytes keeps the list small; the step has the whole error.
	eventErrorBytes = 500
)

func (c *change) addEvent(work string, event protocol.Event) {
	event.At = c.Now
	if len(event.Error) > eventErrorBytes {
		event.Error = strings.ToValidUTF8(event.Error[:eventErrorBytes], "") + "…"
	}
	c.Write(engine.Append{Key: eventsKey(work), Item: txn.Encode(c.Change, event), Keep: keptEvents})
	c.Count(workKey(work), eventsField, 1)
}

// addWorkEvent adds an event about a batch or a single run as a whole.
func (c *change) addWorkEvent(work string, event protocol.Event) {
	if !protocol.IsBatch(work) {
		event.Run = work
	}
	c.addEvent(work, event)
}

// Events returns the transitions of a batch or a run that follow a cursor.
func (s *Store) Events(ctx context.Context, id string, after int64) ([]protocol.Event, error) {
	work := id
	if protocol.IsRun(id) {
		run, _, err := s.DB.Hash(ctx, workKey(id), recordField, referenceField, keptField)
		switch work = workIn(run); {
		case err != nil, run.Text(keptField) != "":
			return nil, err
		case run.Text(referenceField) != "":
			work = protocol.BatchOf(id)
		}
	} else if !protocol.IsBatch(id) {
		return nil, protocol.NoSuchWork(id)
	}
	// Watchers poll, so the first try reads only as far back as a watcher that keeps up needs.
	for tail := 32; ; {
		reading, err := s.DB.Read(ctx,
			engine.Hash{Key: workKey(work), Fields: []string{lifecycleField, eventsField}},
			engine.List{Key: eventsKey(work), Start: -tail, Stop: -1})
		if err != nil {
			return nil, err
		}
		head, items := txn.FieldsOf(reading.Answers[0]), reading.Answers[1].Items
		if !lifecycleIn(head).Visible() {
			return nil, protocol.NoSuchWork(id)
		}
		last := head.Int(eventsField)
		unseen := max(last-max(after, 0), 0)
		if unseen > int64(tail) && tail < keptEvents {
			// The margin is for the events that are added meanwhile.
			tail = int(min(unseen+int64(tail), keptEvents))
			continue
		}
		events, err := txn.DecodeList[protocol.Event](items[max(int64(len(items))-unseen, 0):])
		for i := range events {
			events[i].Cursor = last - int64(len(events)-1-i)
		}
		return slices.DeleteFunc(events, func(e protocol.Event) bool { return id != work && e.Run != id }), err
	}
}
