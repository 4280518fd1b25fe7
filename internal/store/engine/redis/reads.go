package redis

import (
	"slices"

	"agentfleet/internal/store/engine"
)

// lastRank is past the end of any sorted set, and leaves room to add two of them.
const lastRank = 1 << 30

// readProgram returns the script's KEYS and ARGV for a read.
func readProgram(queries []engine.Query) ([]string, []any) {
	keys, args := newKeyList(), []any{"read"}
	command := func(name, key string, arguments ...any) {
		args = appendInstruction(args, name, keys.declare(key), arguments...)
	}
	for _, query := range queries {
		switch q := query.(type) {
		case engine.Hash:
			if len(q.Fields) == 0 {
				command("HGETALL", q.Key)
			}
			for fields := range slices.Chunk(q.Fields, commandArguments) {
				command("HMGET", q.Key, withFields(nil, fields)...)
			}
		case engine.Range:
			first := min(q.Offset, lastRank)
			last := first - 1 + min(q.Limit, lastRank)
			if q.Limit == 0 {
				first, last = 1, 0 // a last rank of -1 would mean all
			}
			options := []any{first, last, "WITHSCORES"}
			if q.Descending {
				options = append(options, "REV")
			}
			command("ZRANGE", q.Key, options...)
		case engine.Score:
			command("ZSCORE", q.Key, q.Member)
		case engine.Size:
			command("ZCARD", q.Key)
		case engine.List:
			command("LRANGE", q.Key, q.Start, q.Stop)
		}
	}

	return keys, args
}
