package store_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

func TestOfConcurrentClaimsExactlyOneGetsTheLease(t *testing.T) {
	withStore(t, func(f fixture) {
		run := f.startSingleRun()
		var leases atomic.Int64
		var workers sync.WaitGroup
		for range 20 {
			workers.Go(func() {
				if _, err := f.tryClaim(run); err == nil {
					leases.Add(1)
				} else if !errors.Is(err, store.ErrNoJob) {
					f.Error(err)
				}
			})
		}
		workers.Wait()
		if busy := f.run(run).Work.Busy; leases.Load() != 1 || busy != 1 {
			f.Errorf("%d leases, and %d busy jobs", leases.Load(), busy)
		}
	})
}

// lateAnswer sends each transaction twice, and calls between before the second send. It stands for a lost reply.
type lateAnswer struct {
	engine.Engine
	between func()
}

func (e *lateAnswer) Commit(ctx context.Context, change engine.Txn) (engine.Outcome, error) {
	if _, err := e.Engine.Commit(ctx, change); err != nil {
		return engine.Outcome{}, err
	}
	e.between()
	return e.Engine.Commit(ctx, change)
}

func TestADrainingWorkerLearnsOfAClaimThatTheEngineHasForgotten(t *testing.T) {
	withStore(t, func(f fixture) {
		run := f.startSingleRun()
		ctx, drain := context.WithCancel(f.Context())
		f.store.DB.Engine = &lateAnswer{f.store.DB.Engine, func() {
			time.Sleep(engine.ReplayWindow + time.Second)
			drain()
		}}
		_, err := f.store.Claim(ctx, jobOf(run), term, slog.New(slog.DiscardHandler))
		f.must(err)
	})
}

func TestAWorkerWhoseCommitIsAnsweredAfterItsLeaseEndedDoesNotGoOn(t *testing.T) {
	withStore(t, func(f fixture) {
		run := f.startSingleRun()
		lease, direct := f.claim(run), f.store.DB.Engine
		f.store.DB.Engine = &lateAnswer{direct, func() {
			f.store.DB.Engine = direct
			for len(f.sweep()) == 0 {
				time.Sleep(time.Second)
			}
		}}
		f.wantError(lease.Save(f.Context(), protocol.Message{Role: protocol.RoleUser, Text: "Hello"}), store.ErrLeaseLost)
	})
}

func TestALeaseLastsForAsLongAsItIsRenewed(t *testing.T) {
	withStore(t, func(f fixture) {
		lease := f.claim(f.startSingleRun())
		queuedWithin := func(length time.Duration, renew bool) bool {
			for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Second) {
				if len(f.sweep()) > 0 {
					return true
				}
				if renew {
					f.must(lease.Renew(f.Context()))
				}
			}
			return false
		}
		if queuedWithin(3*term, true) {
			f.Fatal("a lease that was renewed has ended")
		}
		if !queuedWithin(term+10*time.Second, false) {
			f.Fatal("a lease that was not renewed has not ended")
		}
		f.wantError(lease.Renew(f.Context()), store.ErrLeaseLost)
	})
}

func TestALostLeaseWritesNothingAndItsHoldIsChargedOnce(t *testing.T) {
	withStore(t, func(f fixture) {
		ctx, run := f.Context(), f.startSingleRun()
		lost := f.claim(run)
		f.must(f.reserve(lost, protocol.RateLimits{}))
		for range 2 {
			f.must(f.store.EndLease(ctx, jobOf(run)))
		}
		f.claim(run)
		before := f.run(run)
		for _, err := range []error{
			f.settle(lost, 1),
			f.reserve(lost, protocol.RateLimits{}),
			lost.Save(ctx, protocol.Message{Text: "late"}),
			lost.Intend(ctx, protocol.ToolUse{Tool: "post"}),
			lost.Pause(ctx, protocol.Pause{Cause: protocol.PauseWorker}),
			lost.Release(ctx),
			lost.Finish(ctx, protocol.Result{Status: protocol.Completed}),
		} {
			f.wantError(err, store.ErrLeaseLost)
		}
		after := f.run(run)
		if !maps.Equal(after.Stored.Values, before.Stored.Values) {
			f.Errorf("the run changed from %v to %v", before.Stored.Values, after.Stored.Values)
		}
		f.wantMoney(after.Work, 10*cent, 0)
		if entries, err := f.store.Transcript(ctx, jobOf(run)); err != nil || len(entries) != 1 || !entries[0].Call.Estimated {
			f.Errorf("want only the lost call in the transcript, got %+v: %v", entries, err)
		}
	})
}

func TestAPauseParksJobsAndAResumeQueuesThemAgain(t *testing.T) {
	withStore(t, func(f fixture) {
		id, runs := f.startBatch(3, 3, protocol.Dollar)
		calling, writing := f.claim(runs[0]), f.claim(runs[1])
		f.must(f.reserve(calling, protocol.RateLimits{}))
		f.must(f.store.Pause(f.Context(), f.batch(id).Work, protocol.Pause{Cause: protocol.PauseWorker}))

		// The call in flight is saved, and nothing new starts.
		f.must(f.settle(calling, 1))
		f.wantError(f.reserve(calling, protocol.RateLimits{}), store.ErrSetAside)
		f.wantError(writing.Intend(f.Context(), protocol.ToolUse{Tool: "post"}), store.ErrSetAside)
		_, err := f.tryClaim(runs[2])
		f.wantError(err, store.ErrNoJob)
		time.Sleep(time.Hour)
		if queued, work := f.sweep(), f.batch(id).Work; len(queued) > 0 || work.Busy != 0 || work.Spent != cent {
			f.Fatalf("the paused batch queued %v, and is %+v", queued, work)
		}

		for range 2 {
			f.must(f.store.Resume(f.Context(), f.batch(id).Work, protocol.Dollar, ""))
		}
		if queued := f.sweep(); !slices.Equal(queued, runs) {
			f.Errorf("the resume queued %v, want %v", queued, runs)
		}
	})
}
