// Package txn builds and commits the store's transactions. A caller reads, builds a Change that is guarded by what
// it read, and commits. If a guard fails, the caller reads again.
package txn

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// ErrConflict means that a record changed between the read and the commit. Read again and decide again.
var ErrConflict = errors.New("the record changed meanwhile")

const (
	// FleetKey is the hash of fleet-wide settings, in which several packages have fields.
	FleetKey = "fleet"
	// FormatField is the field of the fleet's hash that holds the protocol.Version of the store.
	FormatField = "format"
	// All is a limit above the size of any set that is bounded by the work in progress.
	All = 1 << 30
	// RetryGap is the time between tries while the store is unavailable.
	RetryGap = 200 * time.Millisecond
	// outageLimit is how long a call waits for an unavailable store. It covers a restart or a failover.
	outageLimit = 8 * time.Second
	// stopLimit is how long a change with an unknown outcome is still resent after its context has ended.
	stopLimit = time.Second
)

// DB is an engine whose calls wait out short outages. It is safe for concurrent use.
type DB struct {
	// Engine is for the few calls that must fail at once instead.
	Engine engine.Engine

	away atomic.Bool
}

// Away reports whether the latest try of any call found the store unavailable.
func (db *DB) Away() bool { return db.away.Load() }

// Retrying repeats a read and its change for as long as they end in ErrConflict. A conflict means that
// another change was applied, so the fleet as a whole always makes progress.
func Retrying(try func() error) error {
	for {
		if err := try(); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// IgnoreConflict is for a change that is no longer needed if another process was first.
func IgnoreConflict(err error) error {
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// Read answers all queries from one state of the store.
func (db *DB) Read(ctx context.Context, queries ...engine.Query) (reading engine.Reading, err error) {
	err = db.waitOut(ctx, func() error {
		reading, err = db.Engine.Read(ctx, queries...)
		return err
	})
	return reading, err
}

// Hash reads the named fields of a hash, or all of them, with the store's time.
func (db *DB) Hash(ctx context.Context, key string, names ...string) (*Fields, time.Time, error) {
	reading, err := db.Read(ctx, engine.Hash{Key: key, Fields: names})
	if err != nil {
		return &Fields{}, time.Time{}, err
	}
	return FieldsOf(reading.Answers[0]), reading.Now, nil
}

// Members reads the names of some members of a sorted set.
func (db *DB) Members(ctx context.Context, query engine.Range) ([]string, error) {
	reading, err := db.Read(ctx, query)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(reading.Answers[0].Members))
	for i, member := range reading.Answers[0].Members {
		names[i] = member.Name
	}
	return names, nil
}

// Older reads up to limit members of a set that is sorted by time, whose time is at least age ago, oldest first.
func (db *DB) Older(ctx context.Context, key string, age time.Duration, limit int) (members []engine.Member, _ error) {
	reading, err := db.Read(ctx, engine.Range{Key: key, Limit: limit})
	if err != nil {
		return nil, err
	}
	for _, member := range reading.Answers[0].Members {
		if member.Score <= reading.Now.Add(-age).UnixMicro() {
			members = append(members, member)
		}
	}
	return members, nil
}

// Listed reads the hash that a member of a sorted set stands for. It returns ErrConflict if the member has
// been removed or given another score since it was read.
func (db *DB) Listed(ctx context.Context, set string, member engine.Member, hash engine.Hash) (*Fields, time.Time, error) {
	reading, err := db.Read(ctx, hash, engine.Score{Key: set, Member: member.Name})
	if err != nil {
		return nil, time.Time{}, err
	}
	if !slices.Contains(reading.Answers[1].Members, member) {
		return nil, time.Time{}, ErrConflict
	}
	return FieldsOf(reading.Answers[0]), reading.Now, nil
}

// Begin starts a change that depends on nothing but the store's time.
func (db *DB) Begin(ctx context.Context) (*Change, error) {
	_, now, err := db.Hash(ctx, FleetKey, FormatField)
	return NewChange(now), err
}

// Commit applies a change, or returns ErrConflict. Sending the same change again is safe.
func (db *DB) Commit(ctx context.Context, c *Change) error {
	if c.err != nil {
		return c.err
	}
	send := func() error {
		// A send is never abandoned half way, since its outcome would then be unknown.
		outcome, err := db.Engine.Commit(context.WithoutCancel(ctx), c.Txn)
		if err == nil && !outcome.Applied {
			return ErrConflict
		}
		c.Moved = outcome.Moved
		return err
	}
	err := db.waitOut(ctx, send)
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	// Without these last tries, one lost reply would make a draining worker leave its lease to expire, and its hold
	// would be charged for a call that it never sent.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopLimit)
	defer cancel()
	if answer := db.waitOut(last, send); !errors.Is(answer, context.DeadlineExceeded) {
		return answer
	}
	return err
}

func (db *DB) waitOut(ctx context.Context, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		unavailable := errors.Is(err, engine.ErrUnavailable)
		db.away.Store(unavailable)
		if errors.Is(err, engine.ErrFull) || unavailable && time.Since(start) > outageLimit {
			return protocol.Refuse(protocol.Unavailable, "%v", err)
		}
		if !unavailable {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(RetryGap):
		}
	}
}
