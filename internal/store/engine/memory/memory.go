// Package memory is an engine that keeps nothing on disk, for simulations and tests of store logic. It starts no
// goroutines and uses time.Now, so it runs inside testing/synctest.
package memory

import (
	"context"
	"sync"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/local"
)

// Engine implements engine.Engine.
type Engine struct {
	mu      sync.Mutex
	rows    local.Memory
	replays local.Replays
}

// New returns an empty engine.
func New() *Engine { return &Engine{rows: local.Memory{}} }

// Read implements engine.Engine.
func (e *Engine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if err := ctx.Err(); err != nil {
		return engine.Reading{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	answers, err := local.Read(e.rows, queries)
	return engine.Reading{Now: time.Now().Round(0), Answers: answers}, err
}

// Commit implements engine.Engine.
func (e *Engine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return engine.Outcome{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if outcome, ok := e.replays.Find(txn.ID); ok {
		return outcome, nil
	}
	outcome, err := local.Apply(e.rows, txn)
	if outcome.Applied {
		e.replays.Remember(txn.ID, outcome)
	}
	return outcome, err
}

// Close does nothing: the contents outlive the simulated processes that share the engine.
func (e *Engine) Close() error { return nil }
