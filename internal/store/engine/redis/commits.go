package redis

import (
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

const (
	// newWorkPercent of maxmemory is as far as submissions may fill it. The rest is for their results.
	newWorkPercent = 80
	// bundleCommits lets one command save all the replay records of a bundle.
	bundleCommits = commandArguments / 2
)

// commits is a bundle of transactions, which the script runs as one: all their checks and guards, then all their
// writes. The result equals running them one by one, because no transaction tests what an earlier one writes.
type commits struct {
	calls  []*call
	ids    map[string]bool
	writes writes
	// tests holds what must be true of each key, in the order of KEYS.
	tests []keyTests
}

func newCommits() *commits { return &commits{ids: map[string]bool{}, writes: newWrites()} }

func (b *commits) members() []*call { return b.calls }

func (b *commits) add(c *call) bool {
	if len(b.calls) > 0 && !b.fits(c) {
		return false
	}
	b.calls, b.ids[c.txn.ID] = append(b.calls, c), true
	for _, need := range c.needs.Keys {
		b.testsOf(need.Name).kind = need.Kind
	}
	for _, need := range c.needs.Integers {
		if name := b.writes.name(need.Key, need.Name); !name.isInteger {
			tests := b.testsOf(need.Key)
			name.isInteger, tests.integers = true, append(tests.integers, need.Name)
		}
	}
	for _, guard := range c.txn.Guards {
		b.guard(guard)
	}
	for _, write := range c.txn.Writes {
		b.writes.add(write, len(b.calls))
	}
	return true
}

func (b *commits) fits(c *call) bool {
	if len(b.calls) == bundleCommits || b.ids[c.txn.ID] || c.txn.NewWork || b.calls[0].txn.NewWork {
		return false
	}
	return !slices.ContainsFunc(c.needs.Keys, b.changesKind) &&
		!slices.ContainsFunc(c.needs.Integers, func(need check.Field) bool { return b.writes.effectOn(need.Key, need.Name) == replaced }) &&
		!slices.ContainsFunc(c.txn.Guards, b.conflicts)
}

// changesKind reports whether a key that meets a need before the bundle's writes may not meet it after them.
func (b *commits) changesKind(need check.Key) bool {
	key := b.writes.keys[need.Name]
	return key != nil && (key.deleted || b.testsOf(need.Name).kind != need.Kind)
}

// conflicts reports whether the bundle's writes affect a guard in a way that adjusting the guard cannot correct.
func (b *commits) conflicts(guard engine.Guard) bool {
	switch g := guard.(type) {
	case engine.Equal:
		return b.writes.effectOn(g.Key, g.Field) != untouched
	case engine.Absent:
		return b.writes.effectOn(g.Key, g.Field) != untouched
	case engine.SumAtMost:
		return slices.ContainsFunc(g.Fields, func(field string) bool { return b.writes.effectOn(g.Key, field) > counted })
	}
	return true
}

func (b *commits) testsOf(key string) *keyTests {
	index := b.writes.key(key).index
	for len(b.tests) <= index {
		b.tests = append(b.tests, keyTests{})
	}
	return &b.tests[index]
}

func (b *commits) guard(guard engine.Guard) {
	switch g := guard.(type) {
	case engine.Equal:
		b.testsOf(g.Key).equal(g)
	case engine.Absent:
		tests := b.testsOf(g.Key)
		tests.absent = append(tests.absent, g.Field)
	case engine.SumAtMost:
		// The sum is tested before the earlier transactions' increments, so those are subtracted from the limit.
		for _, field := range g.Fields {
			g.Limit -= b.writes.name(g.Key, field).added
		}
		b.testsOf(g.Key).sumAtMost(g)
	}
}

func (b *commits) program() (keys []string, args []any) {
	memoryPercent := 0
	if b.calls[0].txn.NewWork {
		memoryPercent = newWorkPercent
	}
	args = make([]any, 0, 6*(len(b.tests)+len(b.writes.commands))+8*len(b.calls))
	args = append(args, "commit", int(engine.ReplayWindow.Seconds()), memoryPercent, len(b.calls))
	for _, c := range b.calls {
		args = append(args, "#"+c.txn.ID)
	}
	for index := range b.tests {
		args = b.tests[index].appendTo(args, index)
	}
	args = instruction{name: "decide", key: 1}.appendTo(args)
	return b.writes.keyList, b.writes.appendTo(args)
}

func (b *commits) share(r reply) bool {
	if r.text(0) != applied {
		return false
	}
	for _, c := range b.calls {
		c.reply, c.err = reply{applied}, nil
	}
	for move := range slices.Chunk(r[1:], 2) {
		c := b.calls[move.number(0)-1]
		c.reply = append(c.reply, move...)
	}
	return true
}
