package posting_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/internal/store/posting"
)

func TestConcurrentWritersGetOnePermitInEachGap(t *testing.T) {
	withTicket(t, func(t ticket) {
		var granted atomic.Int64
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				if wait, err := posting.TakePermit(t.Context(), t.store.DB, "jira", time.Second, 0); err != nil {
					t.Error(err)
				} else if wait == 0 {
					granted.Add(1)
				}
			})
		}
		if writers.Wait(); granted.Load() != 1 {
			t.Errorf("%d permits were granted", granted.Load())
		}
	})
}

func TestAPermitWaitsForTheGapTheHoursLimitAndTheLongestBlock(t *testing.T) {
	withTicket(t, func(t ticket) {
		// expectWait also sleeps for that long.
		expectWait := func(tracker string, want time.Duration) {
			t.Helper()
			if wait, err := posting.TakePermit(t.Context(), t.store.DB, tracker, time.Minute, 2); err != nil || wait != want {
				t.Fatalf("the wait is %s, want %s: %v", wait, want, err)
			}
			time.Sleep(want)
		}
		for _, want := range []time.Duration{0, time.Minute, 0, 59 * time.Minute, 0, time.Minute} {
			expectWait("jira", want)
		}
		must(t.T, posting.BlockUntil(t.Context(), t.store.DB, "jira", time.Now().Add(10*time.Minute)))
		must(t.T, posting.BlockUntil(t.Context(), t.store.DB, "jira", time.Now().Add(time.Second)))
		expectWait("github", 0)
		expectWait("jira", 10*time.Minute)
	})
}
