package ledger

import (
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// These counters are in the hash of a batch or a single run.
const (
	cacheSavedCounter   = "saved:cache"
	changedSavedCounter = "saved:changed"
	economySavedCounter = "saved:economy"
)

// Counters names the fields that Savings reads, and those that Spend reads with no prefix.
func Counters() []string {
	return []string{
		cacheSavedCounter, changedSavedCounter, economySavedCounter,
		callsCounter, inputCounter, cacheReadCounter, cacheWriteCounter, outputCounter, costCounter, estimatedCounter,
	}
}

// CountSavings adds what the cache and the tier saved on a call.
func CountSavings(c *txn.Change, key string, call protocol.Call) {
	cache, economy := budget.Saved(call)
	c.Count(key, cacheSavedCounter, int64(cache))
	c.Count(key, economySavedCounter, int64(economy))
}

// CountReuse adds what a reused result cost when it was bought. A negative cost takes the result out again.
func CountReuse(c *txn.Change, key string, cost protocol.Money) {
	c.Count(key, changedSavedCounter, int64(cost))
}

// Savings reads what CountSavings and CountReuse have counted.
func Savings(f *txn.Fields) protocol.Savings {
	cache := f.Money(cacheSavedCounter)
	return protocol.Savings{Cache: max(cache, 0), CacheLoss: max(-cache, 0), Changed: f.Money(changedSavedCounter), Economy: f.Money(economySavedCounter)}
}
