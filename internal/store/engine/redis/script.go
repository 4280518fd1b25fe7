package redis

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

//go:embed script.lua
var source string

var script = goredis.NewScript(source)

// Every key has the same hash tag. The engine's own keys are spelled so that no caller's can be one.
const (
	keyPrefix     = "{agentfleet}:"
	recentReplays = "{agentfleet}/replays"
	olderReplays  = "{agentfleet}/replays-older"
)

const (
	// newWorkPercent of maxmemory is as far as submissions may fill it. The rest is for their results.
	newWorkPercent = 80
	// fieldsPerCommand stays well below the 8,000 arguments that Lua can pass to a function.
	fieldsPerCommand = 1000
	// lastRank is past the end of any sorted set, and leaves room to add two of them.
	lastRank = 1 << 30
)

// program is the keys and arguments of one run of the script, whose head describes them.
type program struct {
	keys    []string
	args    []any
	indexes map[string]int
}

func newProgram(head ...any) *program {
	return &program{keys: []string{recentReplays, olderReplays}, args: head, indexes: map[string]int{}}
}

// index declares a key and returns its place in KEYS.
func (p *program) index(key string) int {
	if p.indexes[key] == 0 {
		p.keys = append(p.keys, keyPrefix+key)
		p.indexes[key] = len(p.keys)
	}
	return p.indexes[key]
}

func (p *program) add(name, key string, args ...any) {
	p.args = append(append(p.args, name, p.index(key), len(args)), args...)
}

func withFields(args []any, fields []string) []any {
	for _, field := range fields {
		args = append(args, field)
	}
	return args
}

func readProgram(queries []engine.Query) (*program, error) {
	p := newProgram("read")
	for _, query := range queries {
		if err := check.Query(query); err != nil {
			return nil, err
		}
		p.query(query)
	}
	return p, nil
}

func (p *program) query(query engine.Query) {
	switch q := query.(type) {
	case engine.Hash:
		if len(q.Fields) == 0 {
			p.add("HGETALL", q.Key)
		}
		for fields := range slices.Chunk(q.Fields, fieldsPerCommand) {
			p.add("HMGET", q.Key, withFields(nil, fields)...)
		}
	case engine.Range:
		first := min(q.Offset, lastRank)
		last := first - 1 + min(q.Limit, lastRank)
		if q.Limit == 0 {
			first, last = 1, 0 // a last rank of -1 would mean all
		}
		args := []any{first, last, "WITHSCORES"}
		if q.Descending {
			args = append(args, "REV")
		}
		p.add("ZRANGE", q.Key, args...)
	case engine.Score:
		p.add("ZSCORE", q.Key, q.Member)
	case engine.Size:
		p.add("ZCARD", q.Key)
	case engine.List:
		p.add("LRANGE", q.Key, q.Start, q.Stop)
	}
}

func commitProgram(txn engine.Txn) (*program, error) {
	needs, err := check.Txn(txn)
	if err != nil {
		return nil, err
	}
	memoryPercent := 0
	if txn.NewWork {
		memoryPercent = newWorkPercent
	}
	p := newProgram("commit", txn.ID, int(engine.ReplayWindow.Seconds()), memoryPercent)
	for _, key := range needs.Keys {
		p.add("kind", key.Name, string(key.Kind))
	}
	for _, field := range needs.Integers {
		p.add("integer", field.Key, field.Name)
	}
	for _, guard := range txn.Guards {
		p.guard(guard)
	}
	for _, write := range txn.Writes {
		p.write(write)
	}
	return p, nil
}

func (p *program) guard(guard engine.Guard) {
	switch g := guard.(type) {
	case engine.Equal:
		p.add("equal", g.Key, g.Field, g.Value)
	case engine.Absent:
		p.add("absent", g.Key, g.Field)
	case engine.SumAtMost:
		p.add("sum-at-most", g.Key, withFields([]any{g.Limit}, g.Fields)...)
	}
}

func (p *program) write(write engine.Write) {
	switch w := write.(type) {
	case engine.Set:
		p.add("HSET", w.Key, w.Field, w.Value)
	case engine.Unset:
		p.add("HDEL", w.Key, w.Field)
	case engine.Increment:
		p.add("HINCRBY", w.Key, w.Field, w.By)
	case engine.Raise:
		p.add("raise", w.Key, w.Field, w.To)
	case engine.Add:
		p.add("ZADD", w.Key, w.Score, w.Member)
	case engine.Remove:
		p.add("ZREM", w.Key, w.Member)
	case engine.Move:
		if w.Limit > 0 {
			p.add("move", w.From, w.Limit, w.Score, p.index(w.To))
		}
	case engine.Append:
		p.add("RPUSH", w.Key, w.Item)
		if w.Keep > 0 {
			p.add("LTRIM", w.Key, -w.Keep, -1)
		}
	case engine.Delete:
		p.add("UNLINK", w.Key)
	}
}

// refusal is the error that a reply of the script stands for, if any.
func refusal(r reply) error {
	key := func() string { return strings.TrimPrefix(r.text(1), keyPrefix) }
	switch r.text(0) {
	case "wrong-kind":
		return check.WrongKind(key())
	case "not-integer":
		return check.NotInteger(check.Field{Key: key(), Name: r.text(2)})
	case "full":
		return fmt.Errorf("%w: Redis uses %d MB of its %d MB, and takes new work only up to %d%%; raise maxmemory or shorten retention",
			engine.ErrFull, r.number(1)>>20, r.number(2)>>20, newWorkPercent)
	default:
		return nil
	}
}
