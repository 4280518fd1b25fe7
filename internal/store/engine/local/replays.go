package local

import (
	"slices"
	"time"

	"agentfleet/internal/store/engine"
)

// Replays remembers applied transactions for engine.ReplayWindow. Memory is enough, because only this process can send
// one again. The zero value is ready; it is not safe for concurrent use.
type Replays struct {
	moved map[string][]string
	queue []applied
}

type applied struct {
	id string
	at time.Time
}

// Find returns the first outcome of a transaction that was applied within the window.
func (r *Replays) Find(id string) (engine.Outcome, bool) {
	for len(r.queue) > 0 && time.Since(r.queue[0].at) > engine.ReplayWindow {
		delete(r.moved, r.queue[0].id)
		r.queue = r.queue[1:]
	}
	moved, ok := r.moved[id]
	return engine.Outcome{Applied: ok, Moved: slices.Clone(moved)}, ok
}

// Remember records a transaction that has just been applied.
func (r *Replays) Remember(id string, outcome engine.Outcome) {
	if r.moved == nil {
		r.moved = map[string][]string{}
	}
	r.moved[id] = slices.Clone(outcome.Moved)
	r.queue = append(r.queue, applied{id, time.Now()})
}
