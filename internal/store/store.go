// Package store holds all that the fleet knows: runs, batches, jobs and their leases, money and the
// ledger. Its logic is written once, over an engine. Every change is one guarded transaction that
// also schedules whatever must follow it, so a process may die between any two calls.
package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

var (
	// ErrConflict means that what a change was based on has changed. Read again and decide again.
	ErrConflict = errors.New("the record changed meanwhile")
	// ErrTooNew marks work that only a newer agentfleet understands.
	ErrTooNew = errors.New("the work was submitted by a newer agentfleet")
)

const (
	// patience is how long a call waits for a store that is away. It covers a restart or a failover.
	patience = 8 * time.Second
	retryGap = 200 * time.Millisecond
	// lastTries is how long a change of unknown outcome is still sent once its caller is told to stop.
	lastTries = time.Second
)

// Store is safe for concurrent use, by any number of processes.
type Store struct {
	engine    engine.Engine
	snapshots snapshotCache
	keepsNews atomic.Bool
}

// Open marks an empty store with this release's format, and refuses one in a later format.
func Open(ctx context.Context, backend engine.Engine) (*Store, error) {
	s := &Store{engine: backend}
	err := Retrying(func() error {
		fleet, now, err := s.readHash(ctx, fleetKey, formatField)
		switch format := fleet.int(formatField); {
		case err != nil:
			return err
		case format > protocol.Version:
			return fmt.Errorf("the store is in format %d, and this agentfleet reads up to format %d; upgrade agentfleet",
				format, protocol.Version)
		case format > 0:
			return nil
		}
		c := newChange(now)
		c.expect(fleetKey, formatField, "")
		c.set(fleetKey, formatField, strconv.Itoa(protocol.Version))
		return s.commit(ctx, c)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Retrying repeats a read-then-change for as long as it ends in ErrConflict. A conflict means that
// another change was applied, so the fleet as a whole always makes progress.
func Retrying(try func() error) error {
	for {
		if err := try(); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (s *Store) read(ctx context.Context, queries ...engine.Query) (reading engine.Reading, err error) {
	err = waitOut(ctx, func() error {
		reading, err = s.engine.Read(ctx, queries...)
		return err
	})
	return reading, err
}

// readHash reads the named fields, or all of them.
func (s *Store) readHash(ctx context.Context, key string, names ...string) (*fields, time.Time, error) {
	reading, err := s.read(ctx, engine.Hash{Key: key, Fields: names})
	if err != nil {
		return &fields{}, time.Time{}, err
	}
	return fieldsOf(reading.Answers[0]), reading.Now, nil
}

// readRange gives the names of some members of a sorted set.
func (s *Store) readRange(ctx context.Context, query engine.Range) ([]string, error) {
	reading, err := s.read(ctx, query)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(reading.Answers[0].Members))
	for i, member := range reading.Answers[0].Members {
		names[i] = member.Name
	}
	return names, nil
}

// commit applies a change, or returns ErrConflict. Sending the same change again is safe.
func (s *Store) commit(ctx context.Context, c *change) error {
	if c.news != nil && s.keepsNews.Load() {
		c.addErrand(protocol.OutboxTask{BatchEvent: c.news})
		c.news = nil
	}
	if c.err != nil {
		return c.err
	}
	send := func() error {
		// A send is never abandoned half way, since its outcome would then be unknown.
		outcome, err := s.engine.Commit(context.WithoutCancel(ctx), c.Txn)
		if err == nil && !outcome.Applied {
			return ErrConflict
		}
		c.moved = outcome.Moved
		return err
	}
	err := waitOut(ctx, send)
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	// Without this, one lost reply would make a draining worker leave a lease to run out, and a hold to
	// be charged for a call that it never sent.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastTries)
	defer cancel()
	if answer := waitOut(last, send); !errors.Is(answer, context.DeadlineExceeded) {
		return answer
	}
	return err
}

func waitOut(ctx context.Context, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		away := errors.Is(err, engine.ErrUnavailable)
		if errors.Is(err, engine.ErrFull) || away && time.Since(start) > patience {
			return protocol.Refuse(protocol.Unavailable, "%v", err)
		}
		if !away {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryGap):
		}
	}
}
