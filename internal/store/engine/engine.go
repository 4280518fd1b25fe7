// Package engine is the small set of operations that all store logic is built on: read hashes, sorted sets and lists
// with the time, and commit one guarded transaction.
//
// A key holds one kind of value. An empty hash, set or list is the same as a missing one. Keys, fields and members are text
// without NUL bytes; values are any bytes, the empty string included. Integers, scores among them, are exact up to 2^53.
package engine

import (
	"context"
	"errors"
	"time"
)

// Engine is safe for concurrent use.
type Engine interface {
	// Read answers all queries from one state of the store, in order.
	Read(ctx context.Context, queries ...Query) (Reading, error)
	// Commit checks every guard, then applies every write in order or none at all. After an error
	// the transaction may or may not have been applied; sending it again is safe.
	Commit(ctx context.Context, txn Txn) (Outcome, error)
	Close() error
}

var (
	// ErrUnavailable wraps the failures that may end by themselves: a lost connection, a server that is loading or failing
	// over, a disk or memory that is full.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrNoRoom comes with ErrUnavailable when the cause is that memory is full.
	ErrNoRoom = errors.New("its memory is full")
	// ErrBroken wraps the failure of a store that is damaged or gone. Every later call fails in the same way.
	ErrBroken = errors.New("cannot use the store")
	// ErrFull refuses a transaction marked NewWork while space is short. Nothing was written.
	ErrFull = errors.New("the store is nearly full")
)

// Reading is the result of a Read.
type Reading struct {
	// Now is the store's clock, the only clock that leases and timers use. It follows the rule of Steady.
	Now     time.Time
	Answers []Answer
}

// Answer has only the field that its query fills.
type Answer struct {
	// Fields leaves out fields that are absent.
	Fields  map[string]string
	Members []Member
	Items   []string
	Size    int64
}

// Member is an entry of a sorted set. Sets are ordered by score, then by name, bytewise.
type Member struct {
	Name  string
	Score int64
}

// Txn is one atomic change.
type Txn struct {
	// ID is unique to the transaction. For ReplayWindow after it was applied, sending it again
	// changes nothing and returns the first outcome.
	ID     string
	Guards []Guard
	Writes []Write
	// Replicated makes Commit wait until a replica has the change, where there are replicas.
	Replicated bool
	// NewWork marks a submission, which is refused first when space runs short so that accepted work
	// can still finish.
	NewWork bool
	// FreesSpace marks a transaction that cancels or deletes work, which is applied even when Redis's memory is full.
	FreesSpace bool
}

// ReplayWindow is how long an applied transaction's ID is remembered.
const ReplayWindow = 2 * time.Minute

// LongestWait is above the longest backoff, lease or Retry-After, which is a day.
const LongestWait = 25 * time.Hour

// Outcome is the result of a Commit.
type Outcome struct {
	// Applied is false when a guard did not hold.
	Applied bool
	// Moved lists the members taken by the transaction's Move writes, in order.
	Moved []string
}
