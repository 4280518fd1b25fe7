package accounts

import (
	"slices"
	"time"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// CapChangesField stands beside a cap's account, and holds the latest keptCapChanges of its changes.
const CapChangesField = capPrefix + "changes"

const keptCapChanges = 20

// ChangeCap sets the cap in a hash, and adds that change to the earlier ones. It fails the transaction if the cap is
// no longer the one that was read, or if the new one does not cover what is spent and held.
func ChangeCap(c *txn.Change, key string, earlier []protocol.CapChange, change protocol.CapChange) {
	Cap(key).ExpectLimit(c, change.From)
	Cap(key).ExpectAtMost(c, change.To)
	c.SetInt(key, CapField, int64(change.To))
	change.At = c.Now.Truncate(time.Millisecond)
	all := append(slices.Clip(earlier), change)
	SetCapChanges(c, key, all[max(len(all)-keptCapChanges, 0):])
}

// CapChanges reads the changes of the cap in a hash, oldest first.
func CapChanges(f *txn.Fields) []protocol.CapChange {
	return txn.Decode[[]protocol.CapChange](f, CapChangesField)
}

// SetCapChanges copies a cap's changes to a hash.
func SetCapChanges(c *txn.Change, key string, changes []protocol.CapChange) {
	if len(changes) > 0 {
		txn.SetJSON(c, key, CapChangesField, changes)
	}
}
