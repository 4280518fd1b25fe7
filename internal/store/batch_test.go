package store_test

import (
	"slices"
	"testing"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

var (
	complete = protocol.BatchTransition{Lifecycle: protocol.WorkEnded, Outcome: protocol.Completed, Retire: true}
	fail     = store.Transition{State: protocol.RunState{Status: protocol.Failed}, Stop: []string{"a"}}
)

func TestARunSharesTheCapAndTheLifecycleOfTheBatchThatItsRecordNames(t *testing.T) {
	for name, id := range map[string]string{
		"a single run's id": protocol.NewRunID(), "the id of another batch's run": protocol.TicketRunID(protocol.NewBatchID(), 1),
	} {
		t.Run(name, func(t *testing.T) {
			withStore(t, func(f fixture) {
				batch, _ := f.startBatch(1, 1, 15*cent)
				run := f.startRun(protocol.Run{ID: id, Batch: batch}, protocol.Dollar)
				lease := f.claim(run)
				f.must(f.reserve(lease, protocol.RateLimits{}))
				f.wantMoney(f.batch(batch).Work, 0, 10*cent)
				f.must(f.settle(lease, 10))

				limit := f.wantLimit(f.reserve(lease, protocol.RateLimits{}))
				f.wantError(lease.PauseAt(f.Context(), limit, protocol.Pause{Cause: limit.Cause}), store.ErrSetAside)
				if work := f.run(run).Work; work.ID != batch || work.Lifecycle != protocol.WorkPaused {
					f.Fatalf("the run's work is %+v", work)
				}
				f.must(f.store.Resume(f.Context(), f.batch(batch).Work, protocol.Dollar, ""))
				f.sweep()

				lease = f.claim(run)
				f.must(f.store.AdvanceBatch(f.Context(), f.batch(batch), protocol.BatchTransition{Lifecycle: protocol.WorkCancelled}))
				f.wantError(lease.Renew(f.Context()), store.ErrCancelled)
				f.wantError(f.reserve(lease, protocol.RateLimits{}), store.ErrCancelled)
			})
		})
	}
}

func TestARunThatEndsCountsOnceAndAdmitsOneMore(t *testing.T) {
	withStore(t, func(f fixture) {
		id, runs := f.startBatch(3, 1, protocol.Dollar)
		read := f.run(runs[0])
		followUp, err := f.store.Advance(f.Context(), read, fail)
		f.must(err)
		_, err = f.store.Advance(f.Context(), read, fail)
		f.wantError(err, txn.ErrConflict)
		if followUp.Admitted != runs[1] || !f.run(runs[1]).Admitted || f.run(runs[2]).Admitted {
			f.Errorf("want only %s admitted, got %+v", runs[1], followUp)
		}
		if counts := f.batch(id).Counts; counts != (protocol.Counts{Total: 3, Failed: 1, Pending: 2}) {
			f.Errorf("the counts are %+v", counts)
		}
	})
}

func TestTwoDispatchersDoNotFillTheSameSlot(t *testing.T) {
	withStore(t, func(f fixture) {
		id, _ := f.startBatch(5, 1, protocol.Dollar)
		read, admit := f.batch(id), protocol.BatchTransition{Lifecycle: protocol.WorkRunning, Admit: 1}
		f.must(f.store.AdvanceBatch(f.Context(), read, admit))
		f.wantError(f.store.AdvanceBatch(f.Context(), read, admit), txn.ErrConflict)
		if admitted := f.batch(id).Progress.Admitted(); admitted != 2 {
			f.Errorf("%d runs are admitted, want 2", admitted)
		}
	})
}

func TestAConcurrentRetryDoesNotDelayACancellation(t *testing.T) {
	withStore(t, func(f fixture) {
		id, runs := f.startBatch(2, 1, protocol.Dollar)
		_, err := f.store.Advance(f.Context(), f.run(runs[0]), fail)
		f.must(err)
		read := f.batch(id)
		f.must(f.store.Reopen(f.Context(), f.run(runs[0]), store.Retry{State: protocol.RunState{Status: protocol.Pending, Retries: 1}}))
		f.must(f.store.AdvanceBatch(f.Context(), read, protocol.BatchTransition{Lifecycle: protocol.WorkCancelled, Outcome: protocol.Cancelled}))
		if batch := f.batch(id); batch.Work.Lifecycle != protocol.WorkCancelled || !batch.WasCancelled {
			f.Errorf("the batch is %+v", batch)
		}
	})
}

func TestARetryIsNeverLostToAConcurrentEndOfItsBatch(t *testing.T) {
	for _, retryIsFirst := range []bool{true, false} {
		withStore(t, func(f fixture) {
			id, runs := f.startBatch(1, 1, protocol.Dollar)
			_, err := f.store.Advance(f.Context(), f.run(runs[0]), fail)
			f.must(err)
			retry := func(run *store.Run) error {
				return f.store.Reopen(f.Context(), run, store.Retry{State: protocol.RunState{Status: protocol.Pending, Retries: 1}})
			}
			if batch, run := f.batch(id), f.run(runs[0]); retryIsFirst {
				f.must(retry(run))
				f.wantError(f.store.AdvanceBatch(f.Context(), batch, complete), txn.ErrConflict)
			} else {
				f.must(f.store.AdvanceBatch(f.Context(), batch, complete))
				f.wantError(retry(run), txn.ErrConflict)
				f.must(retry(f.run(runs[0])))
			}
			if batch := f.batch(id); batch.Work.Lifecycle != protocol.WorkRunning || batch.Counts != (protocol.Counts{Total: 1, Pending: 1}) {
				f.Errorf("the batch is %s with %+v", batch.Work.Lifecycle, batch.Counts)
			}
			if due, err := f.store.Due(f.Context(), 10); err != nil || !slices.Contains(due, store.Timer{Batch: id}) {
				f.Errorf("the batch's timer is not among %v: %v", due, err)
			}
		})
	}
}

func TestOfAnOverviewsWriteAndATicketsRetryTheSecondSeesTheFirst(t *testing.T) {
	for _, retryIsFirst := range []bool{true, false} {
		withStore(t, func(f fixture) {
			id, runs := f.startBatch(1, 1, protocol.Dollar)
			_, err := f.store.Advance(f.Context(), f.run(runs[0]), fail)
			f.must(err)
			f.must(f.store.StartOverview(f.Context(), f.batch(id), &protocol.Scan{}, nil))
			f.must(f.store.AdvanceBatch(f.Context(), f.batch(id), protocol.BatchTransition{Lifecycle: protocol.WorkRunning, Admit: 1}))
			f.dispatch(protocol.OverviewRunID(id))
			lease, ticket := f.claim(protocol.OverviewRunID(id)), f.run(runs[0])
			write := func() error { return lease.Intend(f.Context(), protocol.ToolUse{Effect: protocol.EffectWrite}) }
			retry := func() error {
				return f.store.Reopen(f.Context(), ticket, store.Retry{State: protocol.RunState{Status: protocol.Pending, Retries: 1}})
			}
			if retryIsFirst {
				f.must(retry())
				f.wantError(write(), store.ErrOutdated)
			} else {
				f.must(write())
				f.wantError(retry(), txn.ErrConflict)
			}
		})
	}
}
