package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// This file has the changes to a restored store, which no other process has open yet.

// PauseAgain pauses running work, and replaces the pause of paused work.
func (s *Store) PauseAgain(ctx context.Context, work Work, pause protocol.Pause) error {
	if work.Lifecycle == protocol.WorkRunning {
		return s.Pause(ctx, work, pause)
	}
	c := newChange(work.Now)
	c.expectLifecycle(work.ID, protocol.WorkPaused)
	txn.SetJSON(c.Change, workKey(work.ID), pauseField, pause)
	return s.commit(ctx, c)
}

// KeepSpend records the calls that only the replaced store has in the ledger, the budgets and their work's cap, and returns
// their cost. A call that was not settled there counts at its worst case.
func (s *Store) KeepSpend(ctx context.Context, replaced *txn.DB) (kept protocol.Money, _ error) {
	// The settled calls are kept even if the holds cannot be read.
	unsettled, failure := s.unsettledIn(ctx, &Store{DB: replaced})
	err := ledger.Keep(ctx, s.DB, replaced, unsettled, func(calls []protocol.Call) error {
		c := newChange(time.Time{})
		for _, call := range calls {
			kept += call.Cost
			ledger.Enter(c.Change, call)
			for _, id := range protocol.BudgetsOn(call.Team) {
				accounts.OfBudget(id, call.At).Settle(c.Change, 0, call.Cost)
			}
			work := cmp.Or(call.Batch, call.Run)
			if lifecycle, err := s.lifecycle(ctx, work); err != nil {
				return err
			} else if lifecycle != "" {
				accounts.Cap(workKey(work)).Settle(c.Change, 0, call.Cost)
				ledger.CountSpend(c.Change, workKey(work), "", call)
			}
		}
		return s.commit(ctx, c)
	})
	return kept, cmp.Or(err, failure, accounts.KeepSpent(ctx, s.DB, replaced))
}

// unsettledIn lists the calls that have holds in the replaced store, except those that this store's couriers will collect.
func (s *Store) unsettledIn(ctx context.Context, replaced *Store) (calls []protocol.Call, _ error) {
	jobs, err := replaced.readJobsIn(ctx, engine.Range{Key: timersKey, Limit: txn.All})
	if err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if job.Hold != nil {
			calls = append(calls, job.Hold.Call)
		}
	}
	works, err := replaced.DB.Members(ctx, engine.Range{Key: couriersKey, Limit: txn.All})
	for _, work := range works {
		batched, err := replaced.BatchedCalls(ctx, work)
		if err != nil {
			return calls, err
		}
		courier, _, err := s.DB.Hash(ctx, courierKey(work), stateField)
		if err != nil {
			return calls, err
		}
		collected := map[string]bool{}
		for _, batch := range txn.Decode[CourierState](courier, stateField).Batches {
			for _, id := range batch.Calls {
				collected[id] = true
			}
		}
		for _, call := range batched {
			if !collected[call.ID] {
				calls = append(calls, call.Hold.Call)
			}
		}
	}
	for i := range calls {
		calls[i].Error = "the store was restored before the reply was saved"
	}
	return calls, err
}

// KeepWriteRecords copies from the replaced store what became of the writes that are staged in this one.
func (s *Store) KeepWriteRecords(ctx context.Context, replaced *txn.DB) error {
	staged, err := s.DB.Members(ctx, engine.Range{Key: stagedKey, Limit: txn.All})
	for names := range slices.Chunk(staged, chunkTickets) {
		c := newChange(time.Time{})
		for _, name := range names {
			key := workKey(strings.TrimSuffix(name, changeSuffix))
			later, _, err := replaced.Hash(ctx, key, writeRecordField, pushRecordField)
			if err != nil {
				return err
			}
			for field, value := range later.Values {
				c.Set(key, field, value)
			}
		}
		if err := s.commit(ctx, c); err != nil {
			return err
		}
	}
	return err
}
