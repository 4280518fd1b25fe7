package redis

import (
	"slices"

	"agentfleet/internal/store/engine"
)

// lastRank is past the end of any sorted set, and leaves room to add two of them.
const lastRank = 1 << 30

// readHead is the length of a read's reply before its first answer.
const readHead = 2

// reads is a bundle of reads. A command that several of them need is made once.
type reads struct {
	calls []*call
	// answers holds, for each call, the positions of its commands.
	answers  [][]int
	keys     keyList
	commands []instruction
	// byKey holds the positions of the commands on each key.
	byKey map[string][]int
}

func newReads() *reads { return &reads{keys: newKeyList(), byKey: map[string][]int{}} }

func (b *reads) members() []*call { return b.calls }

func (b *reads) add(c *call) bool {
	b.calls, b.answers = append(b.calls, c), append(b.answers, make([]int, 0, len(c.queries)))
	for _, query := range c.queries {
		b.query(query)
	}
	return true
}

func (b *reads) query(query engine.Query) {
	switch q := query.(type) {
	case engine.Hash:
		if len(q.Fields) == 0 {
			b.command("HGETALL", q.Key)
		}
		for fields := range slices.Chunk(q.Fields, commandArguments) {
			b.command("HMGET", q.Key, withFields(make([]any, 0, len(fields)), fields)...)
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
		b.command("ZRANGE", q.Key, args...)
	case engine.Score:
		b.command("ZSCORE", q.Key, q.Member)
	case engine.Size:
		b.command("ZCARD", q.Key)
	case engine.List:
		b.command("LRANGE", q.Key, q.Start, q.Stop)
	}
}

func (b *reads) command(name, key string, args ...any) {
	// Shared reads are of a few kinds to a key, and looking further would take time that grows with the square.
	const longestSearch = 8
	earlier, answers := b.byKey[key], &b.answers[len(b.answers)-1]
	for _, position := range earlier {
		if same := b.commands[position]; same.name == name && slices.Equal(same.args, args) {
			*answers = append(*answers, position)
			return
		}
	}
	next := instruction{name: name, args: args}
	if len(earlier) == 0 {
		next.key = b.keys.declare(key)
	} else {
		next.key = b.commands[earlier[0]].key
	}
	if len(earlier) < longestSearch {
		b.byKey[key] = append(earlier, len(b.commands))
	}
	*answers, b.commands = append(*answers, len(b.commands)), append(b.commands, next)
}

func (b *reads) program() (keys []string, args []any) {
	args = append(make([]any, 0, 6*len(b.commands)), "read")
	for _, command := range b.commands {
		args = command.appendTo(args)
	}
	return b.keys, args
}

func (b *reads) share(r reply) bool {
	if r.text(0) != "read" {
		return false
	}
	for i, c := range b.calls {
		c.reply, c.err = append(make(reply, 0, readHead+len(b.answers[i])), r[:readHead]...), nil
		for _, position := range b.answers[i] {
			c.reply = append(c.reply, r[readHead+position])
		}
	}
	return true
}
