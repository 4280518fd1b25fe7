// Package idempotency stores the keys by which a request or a delivery counts only once, until they expire.
package idempotency

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// indexKey is a sorted set of the names of records and marks, by time. Expire uses it to find the old ones.
const indexKey = "claims"

// bodyField holds a Record, or the time of a mark.
const bodyField = "body"

func hashKey(name string) string { return "claim:" + name }

// A name is a digest, since a key is any text that the caller chooses.
func recordName(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }
func markName(key string) string   { return markPrefix + recordName(key) }

const markPrefix = "mark-"

// Record ties an idempotency key to the work that it started.
type Record struct {
	// Key is empty for a request that has none.
	Key string `json:"-"`
	// Team is the caller's. Each team has keys of its own.
	Team string `json:"-"`
	// Request is a digest of what was asked for.
	Request string `json:"request"`
	Work    string `json:"work"`
}

// Put stores the record of a request that starts some work, and fails the change if the key has a record already.
func Put(c *txn.Change, record Record, work string) {
	if record.Key == "" {
		return
	}
	name := txn.TeamKey(recordName(record.Key), record.Team)
	record.Work = work
	c.Expect(hashKey(name), bodyField, "")
	txn.SetJSON(c, hashKey(name), bodyField, record)
	c.Index(indexKey, name, c.Now)
}

// Get returns the record of a team's key. Its Work is empty if there is none.
func Get(ctx context.Context, db *txn.DB, team, key string) (Record, error) {
	if key == "" {
		return Record{}, nil
	}
	f, _, err := db.Hash(ctx, hashKey(txn.TeamKey(recordName(key), team)), bodyField)
	record := txn.Decode[Record](f, bodyField)
	return record, errors.Join(err, f.Err)
}

// Mark stores the present time under a key. The mark lasts for life, and at least for protocol.IdempotencyKeyLife.
// A life of zero never ends.
func Mark(c *txn.Change, key string, life time.Duration) {
	txn.SetJSON(c, hashKey(markName(key)), bodyField, c.Now)
	if life > 0 {
		// Marks share the records' expiry index, so the score is offset to give them their own lifetime.
		c.Index(indexKey, markName(key), c.Now.Add(max(life-protocol.IdempotencyKeyLife, 0)))
	}
}

// ExpectUnmarked fails the change if the key has a mark.
func ExpectUnmarked(c *txn.Change, key string) { c.Expect(hashKey(markName(key)), bodyField, "") }

// MarkedAt returns the time of a key's mark, or zero.
func MarkedAt(ctx context.Context, db *txn.DB, key string) (time.Time, error) {
	f, _, err := db.Hash(ctx, hashKey(markName(key)), bodyField)
	at := txn.Decode[time.Time](f, bodyField)
	return at, errors.Join(err, f.Err)
}

// Expire deletes up to limit records and marks that are older than life, and returns how many.
func Expire(ctx context.Context, db *txn.DB, life time.Duration, limit int) (int, error) {
	old, err := db.Older(ctx, indexKey, life, limit)
	if err != nil || len(old) == 0 {
		return 0, err
	}
	// Another dispatcher may have deleted a record since, and a caller may have used its key again.
	var queries []engine.Query
	for _, member := range old {
		queries = append(queries, engine.Score{Key: indexKey, Member: member.Name}, engine.Hash{Key: hashKey(member.Name)})
	}
	reading, err := db.Read(ctx, queries...)
	if err != nil {
		return 0, err
	}
	c, deleted := txn.NewChange(reading.Now), 0
	for i, member := range old {
		if slices.Contains(reading.Answers[2*i].Members, member) {
			c.Expect(hashKey(member.Name), bodyField, reading.Answers[2*i+1].Fields[bodyField])
			c.Write(engine.Delete{Key: hashKey(member.Name)})
			c.Remove(indexKey, member.Name)
			deleted++
		}
	}
	if err := db.Commit(ctx, c); err != nil {
		return 0, txn.IgnoreConflict(err)
	}
	return deleted, nil
}
