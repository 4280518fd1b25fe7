package store

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
)

// TakeWriteTurn takes the fleet's next turn at writing to a tracker, or else says how long until there is one.
// A perHour of zero is no limit.
func (s *Store) TakeWriteTurn(ctx context.Context, tracker string, gap time.Duration, perHour int64) (wait time.Duration, err error) {
	next, hour, count := trackerNextField+tracker, trackerHourField+tracker, trackerCountField+tracker
	err = Retrying(func() error {
		f, now, err := s.readHash(ctx, fleetKey, next, hour, count)
		if err != nil {
			return err
		}
		wait = max(f.time(next).Sub(now), 0)
		hourLeft := f.time(hour).Add(time.Hour).Sub(now)
		if perHour > 0 && f.int(count) >= perHour {
			wait = max(wait, hourLeft)
		}
		if wait > 0 {
			return nil
		}
		c := newChange(now)
		c.expect(fleetKey, next, f.text(next))
		c.setInt(fleetKey, next, now.Add(gap).UnixMicro())
		if hourLeft <= 0 {
			c.setInt(fleetKey, hour, now.UnixMicro())
			c.unset(fleetKey, count)
		}
		c.count(fleetKey, count, 1)
		return s.commit(ctx, c)
	})
	return wait, err
}

// HoldWrites gives nobody a turn at a tracker before a time.
func (s *Store) HoldWrites(ctx context.Context, tracker string, until time.Time) error {
	c := newChange(until)
	c.write(engine.Raise{Key: fleetKey, Field: trackerNextField + tracker, To: until.UnixMicro()})
	return s.commit(ctx, c)
}
