// Package store keeps runs, batches, jobs, their leases and their money. Every change is one guarded transaction that
// also sets a timer for whatever must follow it, so a process may die between any two calls.
//
// The packages below this one keep the other records, and each names its own keys.
package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// ErrTooNew marks work that only a newer agentfleet understands.
var ErrTooNew = errors.New("the work was submitted by a newer agentfleet")

// Store is safe for concurrent use, by any number of processes.
type Store struct {
	// DB is for the packages that keep the other records.
	DB *txn.DB

	// snapshots needs no invalidation, since a snapshot is stored under the hash of its content.
	snapshots        *lru.Cache[string, *protocol.Snapshot]
	keepsBatchEvents atomic.Bool
	refusedAt        atomic.Pointer[time.Time]
}

// Open migrates a store in an earlier format, and refuses one in a later format.
func Open(ctx context.Context, backend engine.Engine) (*Store, error) {
	snapshots, _ := lru.New[string, *protocol.Snapshot](cachedSnapshots) // Only a size below one is an error.
	s := &Store{snapshots: snapshots}
	s.DB = &txn.DB{Engine: roomWatcher{backend, &s.refusedAt}}
	if err := txn.Retrying(func() error { return s.migrate(ctx) }); err != nil {
		return nil, err
	}
	return s, nil
}

// Ping makes one round trip to the store.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.DB.Engine.Read(ctx, engine.Hash{Key: txn.FleetKey, Fields: []string{txn.FormatField}})
	return err
}

// KeepBatchEvents says whether this process also adds a task to the outbox when it ends or pauses a batch. It is off
// by default, since only a server takes such tasks.
func (s *Store) KeepBatchEvents(keep bool) { s.keepsBatchEvents.Store(keep) }

// change is a transaction, with what is to be sent because of it.
type change struct {
	*txn.Change
	// signals are to be published once the change is committed.
	signals    []protocol.Signal
	batchEvent *protocol.BatchEvent
}

func newChange(now time.Time) *change { return &change{Change: txn.NewChange(now)} }

// revise guards on the revision of a run or a batch, and raises it.
func (c *change) revise(id, revision string) {
	c.Expect(workKey(id), revisionField, revision)
	c.Count(workKey(id), revisionField, 1)
}

// commit applies a change, or returns txn.ErrConflict. Sending the same change again is safe.
func (s *Store) commit(ctx context.Context, c *change) error {
	if c.batchEvent != nil && s.keepsBatchEvents.Load() {
		outbox.Add(c.Change, protocol.OutboxTask{BatchEvent: c.batchEvent})
		c.batchEvent = nil
	}
	return s.DB.Commit(ctx, c.Change)
}
