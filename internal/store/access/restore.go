package access

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
)

// KeepTokens gives a restored store the tokens of the store that it replaces, and no others.
func KeepTokens(ctx context.Context, db, replaced *txn.DB) error {
	c := txn.NewChange(time.Time{})
	for _, key := range []string{tokensKey, namesKey} {
		f, _, err := replaced.Hash(ctx, key)
		if err != nil {
			return err
		}
		c.Replace(key, f)
	}
	return db.Commit(ctx, c)
}

// EndSessions signs every browser out.
func EndSessions(ctx context.Context, db *txn.DB) error {
	c := txn.NewChange(time.Time{})
	c.Write(engine.Delete{Key: sessionsKey}, engine.Delete{Key: sessionEndsKey})
	return db.Commit(ctx, c)
}
