package counters

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
)

// idleTime is how long a group of series must stay as it is to be deleted.
const idleTime = 30 * 24 * time.Hour

// markKey is a hash of the sum of each group's counters, and the time when they had those sums. Comparing with it
// spares the transactions that count from also recording a time.
const (
	markKey   = "metrics_mark"
	sumsField = "sums"
	atField   = "at"
)

// Prune deletes the series of the pipelines, steps, agents, models and tools that are no longer used. It does nothing
// until idleTime has passed since it last did. It goes by this process's clock, since a failover can make the store's jump.
func Prune(ctx context.Context, db *txn.DB) error {
	mark, _, err := db.Hash(ctx, markKey, atField)
	now := time.Now()
	if err != nil || now.Sub(mark.Time(atField)).Abs() < idleTime {
		return err
	}
	reading, err := db.Read(ctx, Query, engine.Hash{Key: markKey})
	if err != nil {
		return err
	}
	stored, earlier := txn.FieldsOf(reading.Answers[0]), txn.FieldsOf(reading.Answers[1])
	if earlier.Text(atField) != mark.Text(atField) {
		return txn.ErrConflict
	}
	marked, sums := txn.Decode[map[string]int64](earlier, sumsField), map[string]int64{}
	for group, fields := range groupsIn(stored) {
		c := txn.NewChange(now)
		for _, field := range fields {
			sums[group] += stored.Int(field)
			c.Expect(key, field, stored.Text(field))
		}
		if sums[group] != marked[group] {
			continue
		}
		// A conflict means that the group is in use again.
		c.Unset(key, fields...)
		if err := db.Commit(ctx, c); err == nil {
			delete(sums, group)
		} else if !errors.Is(err, txn.ErrConflict) {
			return err
		}
	}
	if len(marked)+len(sums) == 0 {
		return nil
	}
	c := txn.NewChange(now)
	c.Expect(markKey, atField, mark.Text(atField))
	c.SetTime(markKey, atField, now)
	txn.SetJSON(c, markKey, sumsField, sums)
	return db.Commit(ctx, c)
}

// groupsIn lists the fields of each telemetry.Group.
func groupsIn(stored *txn.Fields) map[string][]string {
	groups := map[string][]string{}
	for field := range stored.Values {
		var name []string
		if json.Unmarshal([]byte(field), &name) != nil || len(name) == 0 {
			continue
		}
		if group := telemetry.Group(name); group != "" {
			groups[group] = append(groups[group], field)
		}
	}
	return groups
}
