package ledger

import (
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// These counters are in the hash of a batch or a single run.
const (
	cacheSavedCounter   = "saved:cache"
	economySavedCounter = "saved:economy"
)

// CountSavings adds what the cache and the tier saved on a call.
func CountSavings(c *txn.Change, key string, call protocol.Call) {
	cache, economy := budget.Saved(call)
	c.Count(key, cacheSavedCounter, int64(cache))
	c.Count(key, economySavedCounter, int64(economy))
}

// Savings reads what CountSavings has counted.
func Savings(f *txn.Fields) protocol.Savings {
	cache := f.Money(cacheSavedCounter)
	return protocol.Savings{Cache: max(cache, 0), CacheLoss: max(-cache, 0), Economy: f.Money(economySavedCounter)}
}
