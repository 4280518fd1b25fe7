package store_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
)

const (
	term = time.Minute
	cent = protocol.Dollar / 100
)

// price makes the worst case of a call ten cents.
var price = protocol.Price{Rates: protocol.Rates{Output: 100 * protocol.Dollar}}

// fixture is a store in virtual time. Each of its runs has one step, named a.
type fixture struct {
	*testing.T
	store *store.Store
}

func withStore(t *testing.T, test func(fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.Context(), memory.New())
		f := fixture{t, s}
		f.must(err)
		test(f)
	})
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) wantError(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("got the error %v, want %v", got, want)
	}
}

func (f fixture) run(id string) *store.Run {
	f.Helper()
	run, err := f.store.Run(f.Context(), id)
	f.must(err)
	return run
}

func (f fixture) batch(id string) *store.Batch {
	f.Helper()
	batch, err := f.store.Batch(f.Context(), id)
	f.must(err)
	return batch
}

// startRun creates a run and queues its job.
func (f fixture) startRun(run protocol.Run, maxCost protocol.Money) string {
	f.Helper()
	f.must(f.store.CreateRun(f.Context(), run, store.Submission{Snapshot: &protocol.Snapshot{}, Cap: maxCost}, "", nil))
	f.dispatch(run.ID)
	return run.ID
}

func (f fixture) startSingleRun() string {
	f.Helper()
	return f.startRun(protocol.Run{ID: protocol.NewRunID()}, protocol.Dollar)
}

// startBatch creates a batch, admits its first tickets, and queues their jobs.
func (f fixture) startBatch(tickets, admitted int, maxCost protocol.Money) (id string, runs []string) {
	f.Helper()
	id = protocol.NewBatchID()
	load, err := f.store.LoadBatch(f.Context(), protocol.Batch{ID: id, Concurrency: admitted}, store.Submission{Snapshot: &protocol.Snapshot{}, Cap: maxCost})
	f.must(err)
	for position := 1; position <= tickets; position++ {
		f.must(load.Add(f.Context(), protocol.Ticket{Key: fmt.Sprint("AB-", position)}, nil, nil))
		runs = append(runs, protocol.TicketRunID(id, position))
	}
	f.must(load.Start(f.Context(), store.Loaded{}))
	f.must(f.store.AdvanceBatch(f.Context(), f.batch(id), protocol.BatchTransition{Lifecycle: protocol.WorkRunning, Admit: admitted}))
	for _, run := range runs[:admitted] {
		f.dispatch(run)
	}
	return id, runs
}

func (f fixture) dispatch(run string) {
	f.Helper()
	_, err := f.store.Advance(f.Context(), f.run(run), store.Transition{
		State: protocol.RunState{Status: protocol.Running}, Dispatch: []protocol.Dispatch{{Task: protocol.Task{Step: "a"}}},
	})
	f.must(err)
}

func jobOf(run string) store.JobID { return store.JobID{Run: run, Step: "a"} }

func (f fixture) tryClaim(run string) (*store.Lease, error) {
	return f.store.Claim(f.Context(), jobOf(run), term, slog.New(slog.DiscardHandler))
}

func (f fixture) claim(run string) *store.Lease {
	f.Helper()
	lease, err := f.tryClaim(run)
	f.must(err)
	return lease
}

func (f fixture) reserve(lease *store.Lease, limits protocol.RateLimits) error {
	_, err := lease.Reserve(f.Context(), store.Reservation{
		Model: protocol.Model{ID: "model", Limits: limits}, Ask: budget.Ask{Price: price, MinOutput: 1000, MaxOutput: 1000},
	})
	return err
}

func (f fixture) settle(lease *store.Lease, cents int64) error {
	return lease.Settle(f.Context(), store.Settlement{Reply: &protocol.Message{}, Price: price, Usage: &protocol.Usage{Output: 100 * cents}})
}

func (f fixture) wantMoney(work store.Work, spent, held protocol.Money) {
	f.Helper()
	if work.Spent != spent || work.Held != held {
		f.Errorf("%s is spent and %s held, want %s and %s", work.Spent, work.Held, spent, held)
	}
}

// sweep acts on the jobs' timers that are due, and returns the runs whose jobs it queued.
func (f fixture) sweep() (queued []string) {
	f.Helper()
	due, err := f.store.Due(f.Context(), 100)
	f.must(err)
	for _, timer := range due {
		if timer.Step != "" {
			repair, err := f.store.RepairJob(f.Context(), timer.Job())
			f.must(err)
			queued = append(queued, runsOf(repair.Signals)...)
		}
	}
	return queued
}

func runsOf(signals []protocol.Signal) (runs []string) {
	for _, signal := range signals {
		runs = append(runs, signal.Run)
	}
	return runs
}
