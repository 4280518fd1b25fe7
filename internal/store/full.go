package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"agentfleet/internal/store/engine"
)

// fullFor spans the gap between the tries of a commit that finds no room.
const fullFor = 2 * time.Second

// roomWatcher notes when its engine last refused a commit because its memory is full.
type roomWatcher struct {
	engine.Engine
	refusedAt *atomic.Pointer[time.Time]
}

func (w roomWatcher) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	outcome, err := w.Engine.Commit(ctx, txn)
	if errors.Is(err, engine.ErrNoRoom) {
		w.refusedAt.Store(new(time.Now()))
	}
	return outcome, err
}

// Full reports whether this process's commits are waiting for memory. A full store cannot record that itself.
func (s *Store) Full() bool {
	at := s.refusedAt.Load()
	return at != nil && time.Since(*at) < fullFor
}
