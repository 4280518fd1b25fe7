package idempotency

import (
	"context"
	"strings"

	"agentfleet/internal/store/txn"
)

// KeepMarks copies the marks that expire from a store that is being replaced. Its records are left, since they name work that is lost.
func KeepMarks(ctx context.Context, db, replaced *txn.DB) error {
	return db.CopyNewer(ctx, replaced, indexKey, func(name string) string {
		if !strings.HasPrefix(name, markPrefix) {
			return ""
		}
		return hashKey(name)
	})
}
