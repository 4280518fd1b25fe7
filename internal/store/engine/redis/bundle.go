package redis

import (
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

// call is one caller's read or transaction on its way through a pipe.
type call struct {
	queries []engine.Query
	// txn is nil for a read.
	txn   *engine.Txn
	needs check.Needs

	// reply is what the script would have answered to this call alone.
	reply reply
	err   error
	done  chan struct{}
}

// operations measures the work that a call gives Redis.
func (c *call) operations() int {
	if c.txn == nil {
		return len(c.queries)
	}
	return len(c.txn.Guards) + len(c.txn.Writes)
}

// bundle is the calls that share one run of the script. Redis spends most of its time going from Lua to a
// command and back, and concurrent calls touch many of the same keys, so a bundle costs a fraction of its parts.
type bundle interface {
	// add takes a call, unless the bundle could then differ from making its calls one after the other.
	add(c *call) bool
	members() []*call
	program() (keys []string, args []any)
	// share gives each member its part of a reply. If the script did not succeed it reports false, and nothing was written.
	share(r reply) bool
}

func bundleOf(c *call) (b bundle) {
	if c.txn == nil {
		b = newReads()
	} else {
		b = newCommits()
	}
	b.add(c)
	return b
}

// bundleUp is free to reorder reads and transactions, since their callers are concurrent.
func bundleUp(calls []*call) (bundles []bundle) {
	var lastReads, lastCommits bundle
	for _, c := range calls {
		last := &lastCommits
		if c.txn == nil {
			last = &lastReads
		}
		if *last == nil || !(*last).add(c) {
			*last = bundleOf(c)
			bundles = append(bundles, *last)
		}
	}
	return bundles
}

// deliver gives a bundle's members their results. When several failed together it is unknown whose fault that
// was, so it returns a bundle for each, to be sent again.
func deliver(b bundle, r reply, err error) (again []bundle) {
	if err == nil && b.share(r) {
		return nil
	}
	calls := b.members()
	if len(calls) == 1 {
		calls[0].reply, calls[0].err = r, err
		return nil
	}
	for _, c := range calls {
		again = append(again, bundleOf(c))
	}
	return again
}
