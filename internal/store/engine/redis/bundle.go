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

// bundle is the calls that share one run of the script: a single read, or one or more transactions. Redis spends most of
// its time going from Lua to a command and back, and concurrent transactions write many of the same keys, so a bundle
// costs a fraction of its parts.
//
// The script runs all the checks and guards, then all the writes. The result equals running the transactions one by one,
// because no transaction tests what an earlier one writes.
type bundle struct {
	calls  []*call
	ids    map[string]bool
	writes writes
	// tests holds what must be true of each key, in the order of KEYS.
	tests []keyTests
}

// bundleUp is free to reorder reads and transactions, since their callers are concurrent.
func bundleUp(calls []*call) (bundles []*bundle) {
	var open *bundle
	for _, c := range calls {
		switch {
		case c.txn == nil:
			bundles = append(bundles, bundleOf(c))
		case open != nil && open.fits(c):
			open.add(c)
		default:
			open = bundleOf(c)
			bundles = append(bundles, open)
		}
	}
	return bundles
}

func bundleOf(c *call) *bundle {
	if c.txn == nil {
		return &bundle{calls: []*call{c}}
	}
	b := &bundle{ids: map[string]bool{}, writes: newWrites()}
	b.add(c)
	return b
}

func (b *bundle) add(c *call) {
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
}

// fits reports whether the bundle, with c added, still equals its transactions run one by one.
func (b *bundle) fits(c *call) bool {
	if len(b.calls) == bundleCommits || b.ids[c.txn.ID] || c.txn.NewWork || b.calls[0].txn.NewWork {
		return false
	}
	return !slices.ContainsFunc(c.needs.Keys, b.changesKind) &&
		!slices.ContainsFunc(c.needs.Integers, func(need check.Field) bool { return b.writes.effectOn(need.Key, need.Name) == replaced }) &&
		!slices.ContainsFunc(c.txn.Guards, b.conflicts)
}

// changesKind reports whether a key that meets a need before the bundle's writes may not meet it after them.
func (b *bundle) changesKind(need check.Key) bool {
	key := b.writes.keys[need.Name]
	return key != nil && (key.deleted || b.testsOf(need.Name).kind != need.Kind)
}

// conflicts reports whether the bundle's writes affect a guard in a way that adjusting the guard cannot correct.
func (b *bundle) conflicts(guard engine.Guard) bool {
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

func (b *bundle) testsOf(key string) *keyTests {
	index := b.writes.key(key).index
	for len(b.tests) <= index {
		b.tests = append(b.tests, keyTests{})
	}
	return &b.tests[index]
}

func (b *bundle) guard(guard engine.Guard) {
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

func (b *bundle) program() (keys []string, args []any) {
	if b.calls[0].txn == nil {
		return readProgram(b.calls[0].queries)
	}
	memoryPercent := 0
	if b.calls[0].txn.NewWork {
		memoryPercent = newWorkPercent
	}
	args = []any{"commit", int(engine.ReplayWindow.Seconds()), memoryPercent, len(b.calls)}
	for _, c := range b.calls {
		args = append(args, "#"+c.txn.ID)
	}
	for index := range b.tests {
		args = b.tests[index].appendTo(args, index)
	}
	args = instruction{name: "decide", key: 1}.appendTo(args)
	return b.writes.keyList, b.writes.appendTo(args)
}

// deliver gives each call its part of the script's reply. When several transactions fail together, nothing was written
// and the cause is unknown, so deliver returns a bundle for each, to be sent again.
func (b *bundle) deliver(r reply, err error) (again []*bundle) {
	if len(b.calls) == 1 {
		b.calls[0].reply, b.calls[0].err = r, err
		return nil
	}
	if err != nil || r.text(0) != applied {
		for _, c := range b.calls {
			again = append(again, bundleOf(c))
		}
		return again
	}
	for _, c := range b.calls {
		c.reply, c.err = reply{applied}, nil
	}
	for move := range slices.Chunk(r[1:], 2) {
		c := b.calls[move.number(0)-1]
		c.reply = append(c.reply, move...)
	}
	return nil
}
