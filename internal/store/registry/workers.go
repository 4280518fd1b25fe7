package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// workersKey is a hash of the workers' announcements, by their ids.
const workersKey = "workers"

// WorkersQuery reads all announcements. DecodeWorkers takes the answer.
var WorkersQuery = engine.Hash{Key: workersKey}

// announcement says that a worker counts as alive until a time.
type announcement struct {
	protocol.WorkerInfo
	Until time.Time `json:"until"`
}

// Announce lists a worker as alive for term, and deletes the records of dead workers. It fills in StartedAt and LastSeen.
func Announce(ctx context.Context, db *txn.DB, id string, worker protocol.WorkerInfo, uptime, term time.Duration) error {
	own, now, err := db.Hash(ctx, workersKey, id)
	if err != nil {
		return err
	}
	c := txn.NewChange(now)
	// Only a new worker reads the others' records, so that the cost does not grow with the square of the fleet's size.
	if own.Text(id) == "" {
		all, _, err := db.Hash(ctx, workersKey)
		if err != nil {
			return err
		}
		for other := range all.Values {
			if txn.Reached(txn.Decode[announcement](all, other).Until, now) {
				c.Unset(workersKey, other)
			}
		}
	}
	worker.StartedAt, worker.LastSeen = c.Now.Add(-uptime).Truncate(time.Second), c.Now.Truncate(time.Millisecond)
	txn.SetJSON(c, workersKey, id, announcement{WorkerInfo: worker, Until: c.Now.Add(term)})
	return db.Commit(ctx, c)
}

// Withdraw takes a worker off the list at once.
func Withdraw(ctx context.Context, db *txn.DB, id string) error {
	c := txn.NewChange(time.Time{})
	c.Unset(workersKey, id)
	return db.Commit(ctx, c)
}

// Workers holds the workers that are alive, by id.
type Workers map[string]protocol.WorkerInfo

// ReadWorkers reads the workers that are alive.
func ReadWorkers(ctx context.Context, db *txn.DB) (Workers, error) {
	reading, err := db.Read(ctx, WorkersQuery)
	if err != nil {
		return nil, err
	}
	return DecodeWorkers(reading.Answers[0], reading.Now), nil
}

// DecodeWorkers takes the answer to WorkersQuery, and the time of its reading.
func DecodeWorkers(answer engine.Answer, now time.Time) Workers {
	all, workers := txn.FieldsOf(answer), Workers{}
	for id := range all.Values {
		if announced := txn.Decode[announcement](all, id); !txn.Reached(announced.Until, now) {
			workers[id] = announced.WorkerInfo
		}
	}
	return workers
}

// ByName lists the workers in the order of their names.
func (w Workers) ByName() []protocol.WorkerInfo {
	workers := slices.AppendSeq([]protocol.WorkerInfo{}, maps.Values(w))
	slices.SortFunc(workers, func(a, b protocol.WorkerInfo) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.StartedAt.Compare(b.StartedAt))
	})
	return workers
}
