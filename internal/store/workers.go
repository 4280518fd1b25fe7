package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"agentfleet/protocol"
)

// announcement is a worker's word, and how long it holds.
type announcement struct {
	protocol.WorkerInfo
	Until time.Time `json:"until"`
}

// Announce lists a worker for term, under an id that is its own. It also deletes the records of dead
// workers. The store fills in StartedAt and LastSeen.
func (s *Store) Announce(ctx context.Context, id string, worker protocol.WorkerInfo, uptime, term time.Duration) error {
	own, now, err := s.readHash(ctx, workersKey, id)
	if err != nil {
		return err
	}
	c := newChange(now)
	// Only a newcomer looks at the others, so that the cost of a large fleet does not grow with its square.
	if own.text(id) == "" {
		all, _, err := s.readHash(ctx, workersKey)
		if err != nil {
			return err
		}
		for other := range all.values {
			if decode[announcement](all, other).Until.Before(now) {
				c.unset(workersKey, other)
			}
		}
	}
	worker.StartedAt, worker.LastSeen = c.now.Add(-uptime).Truncate(time.Second), c.now.Truncate(time.Millisecond)
	c.set(workersKey, id, encode(c, announcement{WorkerInfo: worker, Until: c.now.Add(term)}))
	return s.commit(ctx, c)
}

// Withdraw takes a worker off the list at once.
func (s *Store) Withdraw(ctx context.Context, id string) error {
	c := newChange(time.Time{})
	c.unset(workersKey, id)
	return s.commit(ctx, c)
}

// Workers lists the workers that are alive, by name.
func (s *Store) Workers(ctx context.Context) ([]protocol.WorkerInfo, error) {
	all, now, err := s.readHash(ctx, workersKey)
	return liveWorkers(all, now), err
}

func liveWorkers(all *fields, now time.Time) []protocol.WorkerInfo {
	workers := []protocol.WorkerInfo{}
	for id := range all.values {
		if announced := decode[announcement](all, id); announced.Until.After(now) {
			workers = append(workers, announced.WorkerInfo)
		}
	}
	slices.SortFunc(workers, func(a, b protocol.WorkerInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.StartedAt.Compare(b.StartedAt))
	})
	return workers
}
