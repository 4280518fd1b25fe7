package store_test

import (
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

func TestWorkCountsItsCallsInFlightHoweverTheyEnd(t *testing.T) {
	withStore(t, func(f fixture) {
		id, runs := f.startBatch(2, 2, protocol.Dollar)
		answered, lost := f.claim(runs[0]), f.claim(runs[1])
		f.must(f.reserve(answered, protocol.RateLimits{}))
		time.Sleep(time.Second)
		f.must(f.reserve(lost, protocol.RateLimits{}))
		latest := time.Now()
		time.Sleep(time.Second)
		want := func(calls int64) {
			if work := f.batch(id).Work; work.Calls != calls || work.LastCallAt.Sub(latest).Abs() > time.Millisecond {
				f.Errorf("%d calls, the latest at %s; want %d and %s", work.Calls, work.LastCallAt, calls, latest)
			}
		}
		want(2)
		f.must(answered.Settle(f.Context(), store.Settlement{Reply: &protocol.Message{}}))
		want(1)
		f.must(f.store.EndLease(f.Context(), store.JobID{Run: runs[1], Step: "a"}))
		want(0)
	})
}
