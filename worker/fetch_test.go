package worker

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/queue"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// emptyQueue counts its pulls.
type emptyQueue struct {
	queue.Queue
	pulls atomic.Int64
}

func (q *emptyQueue) Pull(protocol.Lane, int, time.Duration) (<-chan queue.Delivery, error) {
	q.pulls.Add(1)
	deliveries := make(chan queue.Delivery)
	close(deliveries)
	return deliveries, nil
}

// lateEngine is unavailable until a time.
type lateEngine struct {
	engine.Engine
	backAt time.Time
}

func (e lateEngine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if time.Now().Before(e.backAt) {
		return engine.Reading{}, engine.ErrUnavailable
	}
	return e.Engine.Read(ctx, queries...)
}

func TestAWorkerThatCannotReachTheStoreAsksForNoJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		messages, db := &emptyQueue{}, &txn.DB{Engine: lateEngine{memory.New(), time.Now().Add(time.Minute)}}
		if _, err := db.Begin(t.Context()); err == nil {
			t.Fatal("the store answered")
		}
		go (&fetcher{queue: messages, store: db, free: 1}).run(t.Context())
		time.Sleep(50 * time.Second)
		during := messages.pulls.Load()
		time.Sleep(3 * time.Second)
		if after := messages.pulls.Load(); during > 0 || after == 0 {
			t.Errorf("the worker pulled %d times during the outage and %d times after it", during, after-during)
		}
	})
}
