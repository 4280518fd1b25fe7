// Package check finds what must be true of the store for a transaction to apply completely. No engine rolls back, so
// each engine tests these needs before its first write, and all engines refuse the same mistakes.
package check

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"agentfleet/internal/store/engine"
)

// Kind is what a key holds, under the name that Redis's TYPE gives it.
type Kind string

// The kinds.
const (
	Missing Kind = "none"
	Hash    Kind = "hash"
	Set     Kind = "zset"
	List    Kind = "list"
)

const (
	// MaxNameBytes bounds a key, a field or a member, so that two of them fit in a bbolt key.
	MaxNameBytes = 16_000
	maxExact     = 1 << 53
	// maxDigits leaves a stored integer room to grow without overflowing 64 bits.
	maxDigits = 18
)

// ErrInvalid marks a query or transaction that is wrong, so that sending it again cannot help.
var ErrInvalid = errors.New("invalid store operation")

// Key must be missing or hold Kind.
type Key struct {
	Name string
	Kind Kind
}

// Field must be absent or hold an integer.
type Field struct{ Key, Name string }

// Needs is what a transaction assumes of the state that it starts from.
type Needs struct {
	Keys     []Key
	Integers []Field
}

// WrongKind is the error for a key that holds another kind of value than its use implies.
func WrongKind(key string) error {
	return fmt.Errorf("%w: key %q holds another kind of value", ErrInvalid, key)
}

// NotInteger is the error for arithmetic on a field that holds something else.
func NotInteger(field Field) error {
	return fmt.Errorf("%w: field %q of %q is not an integer", ErrInvalid, field.Name, field.Key)
}

// Integer reads a stored integer. Like Redis, it accepts only the shortest form: no "+1" or "007".
func Integer(text string) (int64, bool) {
	if len(text) > maxDigits {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}

// Query refuses a query that has no meaning. For any other query, it returns what the state must satisfy.
func Query(query engine.Query) (Key, error) {
	switch q := query.(type) {
	case engine.Hash:
		return Key{q.Key, Hash}, keyName(q.Key)
	case engine.Score:
		return Key{q.Key, Set}, keyName(q.Key)
	case engine.Size:
		return Key{q.Key, Set}, keyName(q.Key)
	case engine.List:
		return Key{q.Key, List}, keyName(q.Key)
	case engine.Range:
		if q.Offset < 0 || q.Limit < 0 {
			return Key{}, fmt.Errorf("%w: range of %q has a negative offset or limit", ErrInvalid, q.Key)
		}
		return Key{q.Key, Set}, keyName(q.Key)
	default:
		return Key{}, fmt.Errorf("%w: unknown query %T", ErrInvalid, query)
	}
}

// keyName refuses NUL, which ends a key in the embedded store's file and so could make one key overlap another.
func keyName(key string) error {
	if strings.Contains(key, "\x00") {
		return fmt.Errorf("%w: key %.80q has a NUL byte", ErrInvalid, key)
	}
	return nil
}

// Txn refuses a transaction that is invalid in every state. For any other transaction, it returns what the state must satisfy.
func Txn(txn engine.Txn) (Needs, error) {
	if txn.ID == "" {
		return Needs{}, fmt.Errorf("%w: the transaction has no ID", ErrInvalid)
	}
	w := walk{keys: map[string]keyState{}}
	for _, guard := range txn.Guards {
		w.guard(guard)
	}
	for _, write := range txn.Writes {
		w.write(write)
	}
	return w.needs, w.err
}

// walk follows a transaction in order, since each write sees those before it.
type walk struct {
	needs Needs
	keys  map[string]keyState
	err   error
}

// keyState has an empty kind until the key is used, and again once it is deleted.
type keyState struct {
	kind    Kind
	deleted bool
	// numeric records, for each field seen so far, whether it can be used in arithmetic.
	numeric map[string]bool
}

func (w *walk) guard(guard engine.Guard) {
	switch g := guard.(type) {
	case engine.Equal:
		w.use(g.Key, Hash, g.Field)
	case engine.Absent:
		w.use(g.Key, Hash, g.Field)
	case engine.SumAtMost:
		w.exact(g.Limit)
		for _, field := range g.Fields {
			w.count(g.Key, field)
		}
	default:
		w.err = fmt.Errorf("%w: unknown guard %T", ErrInvalid, guard)
	}
}

func (w *walk) write(write engine.Write) {
	switch op := write.(type) {
	case engine.Set:
		_, w.use(op.Key, Hash, op.Field).numeric[op.Field] = Integer(op.Value)
	case engine.Unset:
		w.use(op.Key, Hash, op.Field).numeric[op.Field] = true
	case engine.Increment:
		w.exact(op.By)
		w.count(op.Key, op.Field)
	case engine.Raise:
		w.exact(op.To)
		w.count(op.Key, op.Field)
	case engine.Add:
		w.exact(op.Score)
		w.use(op.Key, Set, op.Member)
	case engine.Remove:
		w.use(op.Key, Set, op.Member)
	case engine.Move:
		w.exact(op.Score)
		w.use(op.From, Set, "")
		w.use(op.To, Set, "")
	case engine.Append:
		w.use(op.Key, List, "")
	case engine.Delete:
		w.err = cmp.Or(w.err, keyName(op.Key))
		w.keys[op.Key] = keyState{deleted: true}
	default:
		w.err = fmt.Errorf("%w: unknown write %T", ErrInvalid, write)
	}
}

func (w *walk) use(key string, kind Kind, name string) keyState {
	if len(key) > MaxNameBytes || len(name) > MaxNameBytes {
		w.err = fmt.Errorf("%w: a name under key %.80q is longer than %d bytes", ErrInvalid, key, MaxNameBytes)
	}
	state := w.keys[key]
	switch state.kind {
	case kind:
	case "":
		w.err = cmp.Or(w.err, keyName(key))
		if !state.deleted {
			w.needs.Keys = append(w.needs.Keys, Key{key, kind})
		}
		state.kind, state.numeric = kind, map[string]bool{}
		w.keys[key] = state
	default:
		w.err = WrongKind(key)
	}
	return state
}

func (w *walk) count(key, name string) {
	state := w.use(key, Hash, name)
	numeric, seen := state.numeric[name]
	switch {
	case seen && !numeric:
		w.err = NotInteger(Field{key, name})
	case !seen && !state.deleted:
		w.needs.Integers = append(w.needs.Integers, Field{key, name})
	}
	state.numeric[name] = true
}

func (w *walk) exact(n int64) {
	if n > maxExact || n < -maxExact {
		w.err = fmt.Errorf("%w: %d is past 2^53", ErrInvalid, n)
	}
}
