// Package local runs queries and transactions for the engines that live in this process. It builds hashes, sorted sets
// and lists from ordered rows, so an engine only has to store rows.
package local

import (
	"encoding/binary"
	"iter"
	"strings"

	"agentfleet/internal/store/engine/check"
)

// Rows holds, under each key, named values in bytewise order of name.
type Rows interface {
	Get(key, name string) (value string, ok bool)
	Put(key, name, value string)
	Delete(key, name string)
	// Scan yields the key's rows, starting at the first whose name is not below from. The caller
	// writes nothing until it has left the loop.
	Scan(key, from string) iter.Seq2[string, string]
	// Drop deletes all of the key's rows.
	Drop(key string)
}

// The first byte of a row's name is a tag that says what the row is for. The tags are part of the file format. The
// first row of each kind has a small value, so that finding a key's kind copies little.
const (
	// Tags "0" to "3" are the levels of a sorted set.
	tagBounds = "b" // a list's first and next positions
	tagHash   = "d" // present while a hash has fields
	tagField  = "f" // + field: its value
	tagItem   = "i" // + position: a list item
	tagMember = "m" // + member: its score
)

func kindOf(rows Rows, key string) check.Kind {
	for name := range rows.Scan(key, "") {
		switch name {
		case tagHash:
			return check.Hash
		case tagBounds:
			return check.List
		default:
			return check.Set
		}
	}
	return check.Missing
}

func expect(rows Rows, key check.Key) error {
	if kind := kindOf(rows, key.Name); kind != key.Kind && kind != check.Missing {
		return check.WrongKind(key.Name)
	}
	return nil
}

// tagged yields the rows that have a tag, starting at the name from. It removes the tag from the names.
func tagged(rows Rows, key, tag, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for name, value := range rows.Scan(key, tag+from) {
			if rest, ok := strings.CutPrefix(name, tag); !ok || !yield(rest, value) {
				return
			}
		}
	}
}

const (
	numberBytes = 8
	signBit     = 1 << 63
)

// encode writes a number so that bytewise order is numeric order.
func encode(n int64) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(n)^signBit))
}

// decode reads the number at the start of text.
func decode(text string) int64 {
	return int64(binary.BigEndian.Uint64([]byte(text[:numberBytes])) ^ signBit)
}
