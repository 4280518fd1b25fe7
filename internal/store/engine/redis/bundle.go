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
	calls    []*call
	keyList  keyList
	keys     map[string]*keyUse
	names    map[check.Field]*nameUse
	tested   map[fieldTest]bool
	commands []*command
}

// keyUse is what a bundle assumes about a key, and what its writes have done to the key.
type keyUse struct {
	index  int
	kind   check.Kind
	fields []fieldTest
	sums   []engine.SumAtMost

	deleted bool
	// open holds, by name, the commands that further fields, members or items can be merged into.
	open map[string]*command
}

// nameUse is what a bundle's writes have done to a field or a member.
type nameUse struct {
	last   *command
	effect effect
	added  int64
}

// effect is the strongest change that has been made to a field.
type effect int

const (
	untouched effect = iota
	counted
	raised
	replaced
)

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
	b := &bundle{keyList: newKeyList(), keys: map[string]*keyUse{}, names: map[check.Field]*nameUse{}, tested: map[fieldTest]bool{}}
	b.add(c)
	return b
}

func (b *bundle) add(c *call) {
	b.calls = append(b.calls, c)
	for _, need := range c.needs.Keys {
		b.key(need.Name).kind = need.Kind
	}
	for _, need := range c.needs.Integers {
		b.testField(fieldTest{need.Key, need.Name, "integer"})
	}
	for _, guard := range c.txn.Guards {
		b.guard(guard)
	}
	for _, write := range c.txn.Writes {
		b.write(write)
	}
}

// fits reports whether the bundle, with c added, still equals its transactions run one by one.
func (b *bundle) fits(c *call) bool {
	if len(b.calls) == bundleCommits || c.txn.NewWork || b.calls[0].txn.NewWork || c.txn.FreesSpace != b.calls[0].txn.FreesSpace {
		return false
	}
	return !slices.ContainsFunc(b.calls, func(other *call) bool { return other.txn.ID == c.txn.ID }) &&
		!slices.ContainsFunc(c.needs.Keys, b.changesKind) &&
		!slices.ContainsFunc(c.needs.Integers, func(need check.Field) bool { return b.name(need.Key, need.Name).effect == replaced }) &&
		!slices.ContainsFunc(c.txn.Guards, b.conflicts)
}

// changesKind reports whether a key that meets a need before the bundle's writes may not meet it after them.
func (b *bundle) changesKind(need check.Key) bool {
	key := b.keys[need.Name]
	return key != nil && (key.deleted || key.kind != need.Kind)
}

// conflicts reports whether the bundle's writes affect a guard in a way that adjusting the guard cannot correct.
func (b *bundle) conflicts(guard engine.Guard) bool {
	switch g := guard.(type) {
	case engine.Equal:
		return b.name(g.Key, g.Field).effect != untouched
	case engine.Absent:
		return b.name(g.Key, g.Field).effect != untouched
	case engine.SumAtMost:
		return slices.ContainsFunc(g.Fields, func(field string) bool { return b.name(g.Key, field).effect > counted })
	}
	return true
}

func (b *bundle) key(name string) *keyUse {
	if b.keys[name] == nil {
		b.keys[name] = &keyUse{index: b.keyList.declare(name), open: map[string]*command{}}
	}
	return b.keys[name]
}

func (b *bundle) name(key, name string) *nameUse {
	field := check.Field{Key: key, Name: name}
	if b.names[field] == nil {
		b.names[field] = &nameUse{}
	}
	return b.names[field]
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
	for _, key := range b.keys {
		args = key.appendTests(args)
	}
	args = appendInstruction(args, "decide", 1)
	keys = b.keyList
	if b.calls[0].txn.FreesSpace {
		// Redis lets a script pass maxmemory once it has made a write, and never refuses a deletion.
		keys = append(slices.Clip(keys), neverStored)
		args = appendInstruction(args, "UNLINK", len(keys))
	}
	for _, c := range b.commands {
		args = c.appendTo(args)
	}
	return keys, args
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
