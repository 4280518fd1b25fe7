package txn

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
)

// Replace gives a hash exactly the fields of another.
func (c *Change) Replace(key string, with *Fields) {
	c.Write(engine.Delete{Key: key})
	for name, value := range with.Values {
		c.Set(key, name, value)
	}
}

// CopyNewer copies the members of a set that is sorted by time from another store, unless this store has them with as
// late a time. keyOf names the hash that is copied with a member, and is empty for a member that is to be left out.
// No other process may be using either store.
func (db *DB) CopyNewer(ctx context.Context, from *DB, set string, keyOf func(member string) string) error {
	const page = 500
	for offset := 0; ; offset += page {
		listed, err := from.Read(ctx, engine.Range{Key: set, Offset: offset, Limit: page})
		if err != nil || len(listed.Answers[0].Members) == 0 {
			return err
		}
		c := NewChange(time.Time{})
		for _, member := range listed.Answers[0].Members {
			own, err := db.Read(ctx, engine.Score{Key: set, Member: member.Name})
			if err != nil {
				return err
			}
			key := keyOf(member.Name)
			if found := own.Answers[0].Members; key == "" || len(found) > 0 && found[0].Score >= member.Score {
				continue
			}
			fields, _, err := from.Hash(ctx, key)
			if err != nil {
				return err
			}
			c.Replace(key, fields)
			c.Write(engine.Add{Key: set, Member: member.Name, Score: member.Score})
		}
		if err := db.Commit(ctx, c); err != nil {
			return err
		}
	}
}
