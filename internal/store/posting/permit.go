package posting

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
)

// These fields of the fleet's hash limit the rate of writes. Each is followed by a tracker's name, and holds the time
// of the next permit, the start of the present hour, or the number of permits in that hour.
const (
	nextField  = "tracker_next:"
	hourField  = "tracker_hour:"
	countField = "tracker_count:"
)

// TakePermit takes the fleet's next permit to write to a tracker, or else says how long to wait for it.
// A perHour of zero is no limit.
func TakePermit(ctx context.Context, db *txn.DB, tracker string, gap time.Duration, perHour int64) (wait time.Duration, err error) {
	next, hour, count := nextField+tracker, hourField+tracker, countField+tracker
	err = txn.Retrying(func() error {
		f, now, err := db.Hash(ctx, txn.FleetKey, next, hour, count)
		if err != nil {
			return err
		}
		wait = max(txn.Redate(f.Time(next), now).Sub(now), 0)
		hourLeft := txn.Redate(f.Time(hour).Add(time.Hour), now).Sub(now)
		if perHour > 0 && f.Int(count) >= perHour {
			wait = max(wait, hourLeft)
		}
		if wait > 0 {
			return nil
		}
		c := txn.NewChange(now)
		c.Expect(txn.FleetKey, next, f.Text(next))
		c.SetTime(txn.FleetKey, next, now.Add(gap))
		if hourLeft <= 0 {
			c.SetTime(txn.FleetKey, hour, now)
			c.Unset(txn.FleetKey, count)
		}
		c.Count(txn.FleetKey, count, 1)
		return db.Commit(ctx, c)
	})
	return wait, err
}

// BlockUntil gives nobody a permit for a tracker before a time.
func BlockUntil(ctx context.Context, db *txn.DB, tracker string, until time.Time) error {
	c := txn.NewChange(until)
	c.Write(engine.Raise{Key: txn.FleetKey, Field: nextField + tracker, To: until.UnixMicro()})
	return db.Commit(ctx, c)
}
