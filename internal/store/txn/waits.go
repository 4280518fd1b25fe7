package txn

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
)

// Stranded reports whether a stored time is further ahead than any wait. Only a clock that has since been set back can
// have written such a time, so nothing may wait for it.
func Stranded(at, now time.Time) bool { return at.Sub(now) > engine.LongestWait }

// Reached reports whether the wait for a stored time is over.
func Reached(at, now time.Time) bool { return !at.After(now) || Stranded(at, now) }

// Redate returns now in place of a time that is stranded.
func Redate(at, now time.Time) time.Time {
	if Stranded(at, now) {
		return now
	}
	return at
}

// Due reads up to limit members of a set of timers whose time is reached, the longest overdue first.
func (db *DB) Due(ctx context.Context, key string, limit int) (due []engine.Member, _ error) {
	reading, err := db.Read(ctx, engine.Range{Key: key, Limit: limit})
	if err != nil {
		return nil, err
	}
	first := reading.Answers[0].Members
	for _, member := range first {
		if Reached(time.UnixMicro(member.Score), reading.Now) {
			due = append(due, member)
		}
	}
	if len(first) < limit || len(due) > 0 {
		return due, nil
	}
	// Stranded timers sort last, so the first page may have none of them.
	if reading, err = db.Read(ctx, engine.Range{Key: key, Limit: limit, Descending: true}); err != nil {
		return nil, err
	}
	for _, member := range reading.Answers[0].Members {
		if Stranded(time.UnixMicro(member.Score), reading.Now) {
			due = append(due, member)
		}
	}
	return due, nil
}
