package store_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func (f fixture) wantLimit(err error) *store.LimitError {
	f.Helper()
	limit, ok := errors.AsType[*store.LimitError](err)
	if !ok || limit.Cause != protocol.PauseCap {
		f.Fatalf("got the error %v, want the cap to be reached", err)
	}
	return limit
}

func (f fixture) wantWoken(runs ...string) {
	f.Helper()
	wakeup, err := f.store.Wake(f.Context())
	if woken := runsOf(wakeup.Signals); err != nil || !slices.Equal(woken, runs) {
		f.Fatalf("woke %v, want %v: %v", woken, runs, err)
	}
}

func TestConcurrentReservationsNeverPassTheCap(t *testing.T) {
	withStore(t, func(f fixture) {
		id, runs := f.startBatch(20, 20, 35*cent)
		var workers sync.WaitGroup
		for _, run := range runs {
			lease := f.claim(run)
			workers.Go(func() {
				// The sleep ends for all workers at once.
				time.Sleep(time.Second)
				if err := f.reserve(lease, protocol.RateLimits{}); err != nil && !errors.Is(err, store.ErrSetAside) {
					f.Error(err)
				}
			})
		}
		workers.Wait()
		work := f.batch(id).Work
		f.wantMoney(work, 0, 30*cent)
		if work.Busy != 3 || work.Waiting != "room under the cap" {
			f.Errorf("%d jobs are busy, and the others wait for %q", work.Busy, work.Waiting)
		}
		// A cap cannot be lowered below what is held, either.
		f.wantError(f.store.Resume(f.Context(), work, 29*cent, ""), txn.ErrConflict)
	})
}

func TestAPauseAtTheCapNeverUndoesARaiseOfTheCap(t *testing.T) {
	withStore(t, func(f fixture) {
		run := f.startRun(protocol.Run{ID: protocol.NewRunID()}, 9*cent)
		lease := f.claim(run)
		limit := f.wantLimit(f.reserve(lease, protocol.RateLimits{}))
		f.must(f.store.Resume(f.Context(), f.run(run).Work, 10*cent, ""))
		f.wantError(lease.PauseAt(f.Context(), limit, protocol.Pause{Cause: limit.Cause}), txn.ErrConflict)
		f.must(f.reserve(lease, protocol.RateLimits{}))
	})
}

func TestSettlingWakesAsManyJobsAsNowFit(t *testing.T) {
	withStore(t, func(f fixture) {
		_, runs := f.startBatch(5, 5, 25*cent)
		calling := []*store.Lease{f.claim(runs[0]), f.claim(runs[1])}
		for _, lease := range calling {
			f.must(f.reserve(lease, protocol.RateLimits{}))
		}
		for _, run := range slices.Backward(runs[2:]) {
			time.Sleep(time.Millisecond)
			f.wantError(f.reserve(f.claim(run), protocol.RateLimits{}), store.ErrSetAside)
		}
		f.wantWoken()
		for _, lease := range calling {
			f.must(f.settle(lease, 1))
		}
		f.wantWoken(runs[4], runs[3])
	})
}

func TestAWaitQueueWakesSingleRunsFirstAndKeepsAJobsPriority(t *testing.T) {
	withStore(t, func(f fixture) {
		oneAtATime := protocol.RateLimits{Concurrency: 1}
		_, runs := f.startBatch(3, 3, protocol.Dollar)
		single, calling := f.startSingleRun(), f.claim(runs[0])
		f.must(f.reserve(calling, oneAtATime))
		enqueue := func(run string) {
			time.Sleep(time.Millisecond)
			f.wantError(f.reserve(f.claim(run), oneAtATime), store.ErrSetAside)
		}
		for _, run := range []string{runs[2], runs[1], single} {
			enqueue(run)
		}
		f.must(f.settle(calling, 1))
		f.wantWoken(single)
		f.wantWoken(runs[2])

		// The single run takes the permit, so the second job was woken too early and must wait again.
		calling = f.claim(single)
		f.must(f.reserve(calling, oneAtATime))
		enqueue(runs[2])
		f.must(f.settle(calling, 1))
		f.wantWoken(runs[2])
	})
}
