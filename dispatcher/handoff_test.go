package dispatcher_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/protocol"
	"agentfleet/worker"
	"agentfleet/worker/model"
)

// countedQueue counts the signals that a worker publishes.
type countedQueue struct {
	queue.Queue
	published *atomic.Int64
}

func (q countedQueue) Publish(ctx context.Context, signals ...protocol.Signal) error {
	q.published.Add(int64(len(signals)))
	return q.Queue.Publish(ctx, signals...)
}

type timedCaller time.Duration

func (c timedCaller) Call(context.Context, model.Request) (model.Reply, error) {
	time.Sleep(time.Duration(c))
	return model.Reply{Message: protocol.Message{Role: protocol.RoleAssistant, Text: "an answer", Stop: protocol.StopEnd}, UsageKnown: true}, nil
}

func TestAWorkerKeepsItsSlotOnlyBrieflyAndWhileItHasAFreeOne(t *testing.T) {
	t.Parallel()
	const tickets = 7
	for _, test := range []struct {
		slots   int
		call    time.Duration
		signals int64
	}{
		{slots: 2, call: time.Millisecond, signals: 0},
		{slots: 2, call: 900 * time.Millisecond, signals: 2},
		{slots: 1, call: time.Millisecond, signals: tickets - 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, published := startVirtual(t, nil, nil), new(atomic.Int64)
			f.workers = []*worker.Worker{worker.New(worker.Config{
				Store: f.store, Queue: countedQueue{f.queue, published}, Scheduler: f.dispatcher, Models: timedCaller(test.call),
				Slots: test.slots, Lease: time.Minute, Log: f.log,
			})}
			request := protocol.BatchRequest{Submission: protocol.Submission{Agent: "assistant"}, Concurrency: 1}
			f.await("", f.submitTickets(request, numberedTickets(tickets)))
			if published.Load() != test.signals {
				t.Errorf("with %d slots and calls of %s, the worker sent %d signals, want %d", test.slots, test.call, published.Load(), test.signals)
			}
		})
	}
}
