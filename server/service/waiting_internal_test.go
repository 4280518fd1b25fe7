package service

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
)

func TestWorkSaysThatItWaitsForASilentProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, batchID, plan := t.Context(), protocol.NewBatchID(), protocol.Plan{Steps: []protocol.Step{{Name: "a"}}}
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		s, err := store.Open(ctx, memory.New())
		must(err)
		load, err := s.LoadBatch(ctx, protocol.Batch{ID: batchID, Concurrency: 1}, store.Submission{Snapshot: &protocol.Snapshot{}, Cap: protocol.Dollar})
		must(err)
		must(load.Add(ctx, protocol.Ticket{Key: "AB-1"}, nil, nil))
		must(load.Start(ctx, store.Loaded{}))
		batch, err := s.Batch(ctx, batchID)
		must(err)
		must(s.AdvanceBatch(ctx, batch, protocol.BatchTransition{Lifecycle: protocol.WorkRunning, Admit: 1}))
		id := protocol.TicketRunID(batchID, 1)
		run, err := s.Run(ctx, id)
		must(err)
		_, err = s.Advance(ctx, run, store.Transition{
			State: protocol.RunState{Status: protocol.Running}, Steps: map[string]protocol.StepState{"a": {Status: protocol.Running, Attempts: 1}},
			Dispatch: []protocol.Dispatch{{Task: protocol.Task{Step: "a", Attempt: 1}}},
		})
		must(err)
		lease, err := s.Claim(ctx, store.JobID{Run: id, Step: "a"}, time.Hour, slog.Default())
		must(err)
		_, err = lease.Reserve(ctx, store.Reservation{
			Model: protocol.Model{Provider: protocol.Provider{Name: "ollama"}, ID: "m"}, Ask: budget.Ask{MinOutput: 1200, MaxOutput: 1200},
		})
		must(err)

		w := waits{worker: func() string { return forFreeWorker }}
		for _, want := range [][2]string{
			{},
			{"ollama/m to answer, for up to 15 minutes, since Jan 1 00:00 UTC", "the provider to answer 1 call, since Jan 1 00:00 UTC"},
		} {
			time.Sleep(notableCall * 2 / 3)
			run, err = s.Run(ctx, id)
			must(err)
			batch, err = s.Batch(ctx, batchID)
			must(err)
			if got := [2]string{w.ofRun(run, plan), w.explain(batchView(batch), batch).Waiting}; got != want {
				t.Errorf("a run and a batch wait for %q, want %q", got, want)
			}
		}
	})
}
