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
	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// subscription holds the fields of a trigger that its NATS subscription depends on.
type subscription struct{ name, subject, stream string }

func subscriptionOf(t config.Trigger) subscription { return subscription{t.Name, t.Subject, t.Stream} }

// listeners keeps one subscription for each trigger with a subject.
type listeners struct {
	*Runner
	running *sync.WaitGroup
	stops   map[subscription]context.CancelFunc
}

func (l listeners) follow(ctx context.Context, ready []config.Trigger) {
	for old, stop := range l.stops {
		if !slices.ContainsFunc(ready, func(t config.Trigger) bool { return subscriptionOf(t) == old }) {
			stop()
			delete(l.stops, old)
		}
	}
	for _, t := range ready {
		if t.Kind == config.OnNATS && l.stops[subscriptionOf(t)] == nil {
			l.start(ctx, t)
		}
	}
}

func (l listeners) start(ctx context.Context, t config.Trigger) {
	ctx, l.stops[subscriptionOf(t)] = context.WithCancel(ctx) //nolint:gosec // follow calls it.
	topic := queue.Topic{Subject: t.Subject, Stream: t.Stream, Group: "agentfleet-" + t.Name}
	l.running.Go(func() {
		for logged := ""; ctx.Err() == nil; l.listenErrors.Delete(t.Name) {
			err := l.Events.Listen(ctx, topic, func(message queue.Message) error {
				return contain.Run(func() error { return l.handleMessage(ctx, t, message) })
			})
			if ctx.Err() == nil && err.Error() != logged {
				logged = err.Error()
				l.Log.Error("a trigger cannot listen to its subject", "trigger", t.Name, "error", err)
			}
			l.listenErrors.Store(t.Name, err)
			wait(ctx, firstRetry, nil)
		}
	})
}

// handleMessage retries until the store is available, since without a stream the message would not come again.
func (r *Runner) handleMessage(ctx context.Context, t config.Trigger, message queue.Message) error {
	// If an edit has just broken the trigger, the version that subscribed is used.
	for _, edited := range config.LoadTriggers(r.Dir).All {
		if subscriptionOf(edited) == subscriptionOf(t) && len(definitionProblems(edited)) == 0 {
			t = edited
		}
	}
	// A message that causes a panic counts as unreadable, so that its stream does not deliver it for ever.
	var firing *protocol.Firing
	err := contain.Run(func() error {
		event, err := messageEvent(message)
		if err == nil {
			firing, err = r.firingOf(t, protocol.TriggerEvent, event)
		}
		return err
	})
	if err != nil {
		r.recordFailure(ctx, t.Name, fmt.Errorf("a message on %s: %w", message.Subject, err))
	}
	if firing == nil {
		return nil
	}
	// A message without an id gets a random one, so that storing it again after a lost reply adds nothing.
	receipts := []service.Receipt{{Key: "message " + t.Name + " " + cmp.Or(message.ID, rand.Text()), Life: protocol.IdempotencyKeyLife}}
	defer r.wakeOutbox()
	for ; ; wait(ctx, firstRetry, nil) {
		if _, err := r.outbox.Receive(context.WithoutCancel(ctx), receipts, protocol.OutboxTask{Firing: firing}); err == nil || ctx.Err() != nil {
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
