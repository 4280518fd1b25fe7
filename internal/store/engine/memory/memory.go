// Package memory is an engine that keeps nothing on disk, for simulations and tests of store logic.
// It starts no goroutines and goes by time.Now, so it runs inside testing/synctest.
package memory

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/local"
)

// Engine implements engine.Engine.
type Engine struct {
	mu      sync.Mutex
	rows    rows
	replays local.Replays
}

// New returns an empty engine.
func New() *Engine { return &Engine{rows: rows{}} }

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

// rows implements local.Rows with a sorted slice for each key.
type rows map[string][]row

type row struct{ name, value string }

func (r rows) find(key, name string) (int, bool) {
	return slices.BinarySearchFunc(r[key], name, func(have row, want string) int {
		return strings.Compare(have.name, want)
	})
}

func (r rows) Get(key, name string) (string, bool) {
	if i, ok := r.find(key, name); ok {
		return r[key][i].value, true
	}
	return "", false
}

func (r rows) Put(key, name, value string) {
	if i, ok := r.find(key, name); ok {
		r[key][i].value = value
	} else {
		r[key] = slices.Insert(r[key], i, row{name, value})
	}
}

func (r rows) Delete(key, name string) {
	if i, ok := r.find(key, name); ok {
		r[key] = slices.Delete(r[key], i, i+1)
	}
}

func (r rows) Scan(key, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		i, _ := r.find(key, from)
		for _, row := range r[key][i:] {
			if !yield(row.name, row.value) {
				return
			}
		}
	}
}

func (r rows) Drop(key string) { delete(r, key) }
