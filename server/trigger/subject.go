package trigger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"agentfleet/config"
	"agentfleet/internal/queue"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// listening is all of a trigger that its subscription depends on.
type listening struct{ name, subject, stream string }

func listeningOf(t config.Trigger) listening { return listening{t.Name, t.Subject, t.Stream} }

// listeners keeps one subscription for each trigger with a subject.
type listeners struct {
	*Service
	running *sync.WaitGroup
	stops   map[listening]context.CancelFunc
}

func (l listeners) follow(ctx context.Context, ready []config.Trigger) {
	for held, stop := range l.stops {
		if !slices.ContainsFunc(ready, func(t config.Trigger) bool { return listeningOf(t) == held }) {
			stop()
			delete(l.stops, held)
		}
	}
	for _, t := range ready {
		if t.Kind == config.OnNATS && l.stops[listeningOf(t)] == nil {
			l.start(ctx, t)
		}
	}
}

func (l listeners) start(ctx context.Context, t config.Trigger) {
	ctx, l.stops[listeningOf(t)] = context.WithCancel(ctx) //nolint:gosec // follow calls it.
	topic := queue.Topic{Subject: t.Subject, Stream: t.Stream, Group: "agentfleet-" + t.Name}
	l.running.Go(func() {
		for logged := ""; ctx.Err() == nil; l.deaf.Delete(t.Name) {
			err := l.Events.Listen(ctx, topic, func(message queue.Message) error { return l.takeMessage(ctx, t, message) })
			if ctx.Err() == nil && err.Error() != logged {
				logged = err.Error()
				l.Log.Error("a trigger cannot listen to its subject", "trigger", t.Name, "error", err)
			}
			l.deaf.Store(t.Name, err)
			wait(ctx, firstRetry, nil)
		}
	})
}

// takeMessage waits out a store that is away, since without a stream the message would not come again.
func (s *Service) takeMessage(ctx context.Context, t config.Trigger, message queue.Message) error {
	// If an edit has just broken the trigger, the version that subscribed stands.
	for _, edited := range config.LoadTriggers(s.Dir).All {
		if listeningOf(edited) == listeningOf(t) && len(faults(edited)) == 0 {
			t = edited
		}
	}
	event, err := messageEvent(message)
	var firing *protocol.Firing
	if err == nil {
		firing, err = s.firingOf(t, protocol.TriggerEvent, event)
	}
	if err != nil {
		s.noteFailure(ctx, t.Name, fmt.Errorf("a message on %s: %w", message.Subject, err))
	}
	if firing == nil {
		return nil
	}
	// One without an id gets its own, so that storing it again after a lost reply adds nothing.
	receipts := []outbox.Receipt{{Key: "message " + t.Name + " " + cmp.Or(message.ID, rand.Text()), Life: protocol.IdempotencyKeyLife}}
	defer s.nudge()
	for ; ; wait(ctx, firstRetry, nil) {
		if _, err := (outbox.Outbox{DB: s.Store.DB}).Receive(context.WithoutCancel(ctx), receipts, protocol.OutboxTask{Firing: firing}); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

// messageEvent reads a message that is a JSON object with a key and a title as a ticket, and any other as text.
func messageEvent(message queue.Message) (protocol.Occurrence, error) {
	event := protocol.Occurrence{Name: message.Subject, Sender: message.Subject, Text: strings.ToValidUTF8(string(message.Data), "\ufffd")}
	if json.Unmarshal(message.Data, &event.Payload) == nil && event.Payload["key"] != nil && event.Payload["title"] != nil {
		event.Ticket = &protocol.Ticket{}
		if err := json.Unmarshal(message.Data, event.Ticket); err != nil {
			return event, fmt.Errorf("it has a key and a title, and is not a ticket: %w", err)
		}
		return event, ticket.Check(*event.Ticket)
	}
	return event, nil
}
