package store_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
)

// stalling can be read at once, and takes writes only after a delay, as on a full disk.
type stalling struct {
	engine.Engine
	delay time.Duration
}

func (s *stalling) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	time.Sleep(s.delay)
	return s.Engine.Commit(ctx, txn)
}

func TestALeaseGetsItsGraceAfterTheOutageThatRanItOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		ctx, backend := t.Context(), &stalling{Engine: memory.New()}
		s, err := store.Open(ctx, backend)
		must(err)
		job := store.JobID{Run: protocol.NewRunID(), Step: "a"}
		must(s.CreateRun(ctx, protocol.Run{ID: job.Run}, store.Submission{Snapshot: &protocol.Snapshot{}}, "", nil))
		run, err := s.Run(ctx, job.Run)
		must(err)
		_, err = s.Advance(ctx, run, store.Transition{
			State: protocol.RunState{Status: protocol.Running}, Dispatch: []protocol.Dispatch{{Task: protocol.Task{Step: job.Step}}},
		})
		must(err)
		_, err = s.Claim(ctx, job, time.Second, slog.New(slog.DiscardHandler))
		must(err)
		expires := func() bool {
			repair, err := s.RepairJob(ctx, job)
			must(err)
			return repair.Expired
		}

		time.Sleep(2 * time.Second)
		backend.delay = time.Minute
		expires()
		backend.delay = 0
		for range 10 {
			if expires() {
				t.Fatal("the lease ended before its worker could renew it")
			}
			time.Sleep(200 * time.Millisecond)
		}
		time.Sleep(time.Second)
		if !expires() {
			t.Error("the lease outlived its grace")
		}
	})
}
