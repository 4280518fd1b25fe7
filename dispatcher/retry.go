package dispatcher

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"agentfleet/config/suggest"
	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// RetryRun runs an ended run again from a step, keeping what came before it.
func (d *Dispatcher) RetryRun(ctx context.Context, id string, request protocol.RetryRequest) error {
	run, plan, err := d.load(ctx, id)
	if err != nil {
		return err
	}
	if run.Chat != "" {
		return protocol.Refuse(protocol.Conflict, "run %s is a turn of a chat; send its message again in: agentfleet chat %s", id, run.Chat)
	}
	if run.Batch != "" {
		if err := d.finishCancelling(ctx, run.Batch); err != nil {
			return err
		}
		if run, plan, err = d.load(ctx, id); err != nil {
			return err
		}
	}
	var passed passedWrites
	if err := d.checkRetry(ctx, plan, run, request, &passed); err != nil {
		return err
	}
	if err := passed.refusal("run " + id); err != nil {
		return err
	}
	_, err = d.reopen(ctx, run.Batch, []candidate{{id, run.State.Retries}}, request.From)
	return err
}

// RetryBatch runs tickets again from where they stopped, and returns how many. Without keys those are
// the ones that failed and, if the batch was ever cancelled, the cancelled ones.
func (d *Dispatcher) RetryBatch(ctx context.Context, id string, request protocol.RetryRequest) (int, error) {
	if request.From != "" {
		return 0, protocol.Refuse(protocol.Invalid, "a batch is retried where each ticket stopped; from is for one run")
	}
	if err := d.finishCancelling(ctx, id); err != nil {
		return 0, err
	}
	chosen, err := d.choose(ctx, id, request)
	if err != nil || len(chosen) == 0 {
		return 0, err
	}
	return d.reopen(ctx, id, chosen, "")
}

// candidate is a run to retry, with the count of its retries when it was chosen.
type candidate struct {
	run     string
	retries int
}

func (d *Dispatcher) choose(ctx context.Context, id string, request protocol.RetryRequest) ([]candidate, error) {
	batch, err := d.store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	snapshot, err := d.store.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return nil, err
	}
	keys, missing := request.Keys, map[string]bool{}
	for _, key := range keys {
		missing[ticket.Fold(key)] = true
	}
	var chosen []candidate
	var known []string
	var passed passedWrites
	for run, err := range d.ticketRuns(ctx, batch, protocol.Page{Limit: batch.Counts.Total}) {
		if err != nil {
			return nil, err
		}
		status, key := run.State.Status, ticket.Fold(run.Key)
		known = append(known, run.Key)
		if !missing[key] && (len(keys) > 0 || status != protocol.Failed && (status != protocol.Cancelled || !batch.WasCancelled)) {
			continue
		}
		if err := d.checkRetry(ctx, snapshot.Plan.For(run.Attached), run, request, &passed); err != nil {
			return nil, err
		}
		delete(missing, key)
		chosen = append(chosen, candidate{run.ID, run.State.Retries})
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return missing[ticket.Fold(key)] }); i >= 0 {
		return nil, protocol.Refuse(protocol.Invalid, "batch %s has no ticket %.80q%s", id, keys[i], suggest.Hint(keys[i], known))
	}
	return chosen, passed.refusal("batch " + id)
}

// reopen retries runs. One that another request has retried since it was chosen is left alone.
func (d *Dispatcher) reopen(ctx context.Context, batch string, chosen []candidate, from string) (int, error) {
	if batch != "" {
		if err := d.liftCancellation(ctx, batch); err != nil {
			return 0, err
		}
	}
	defer d.sweepNow.send()
	var count atomic.Int64
	err := each(chosen, func(next candidate) error {
		return store.Retrying(func() error {
			run, plan, err := d.load(ctx, next.run)
			if err != nil || run.State.Retries != next.retries {
				return err
			}
			state, err := retried(plan, run, from)
			if err == nil {
				err = d.store.Reopen(ctx, run, state.Run, state.Steps, state.Restarted)
			}
			if err == nil {
				count.Add(1)
			}
			return err
		})
	})
	return int(count.Load()), err
}

func retried(plan protocol.Plan, run *store.Run, from string) (flow.Retried, error) {
	state, err := flow.Retry(plan, stateOf(run), from)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		name := "run " + run.ID
		if run.Key != "" {
			name += " (" + run.Key + ")"
		}
		return state, protocol.Refuse(refusal.Kind, "%s cannot be retried: %s", name, refusal.Message)
	}
	return state, err
}

// finishCancelling ends the runs of a cancelled batch that the sweeper has not reached.
func (d *Dispatcher) finishCancelling(ctx context.Context, id string) error {
	for {
		batch, err := d.store.Batch(ctx, id)
		if err != nil || batch.Work.Lifecycle != protocol.WorkCancelled || batch.Counts.Pending == 0 {
			return err
		}
		if err := d.tend(ctx, id); err != nil {
			return err
		}
	}
}

func (d *Dispatcher) liftCancellation(ctx context.Context, id string) error {
	return store.Retrying(func() error {
		if err := d.finishCancelling(ctx, id); err != nil {
			return err
		}
		batch, err := d.store.Batch(ctx, id)
		if err != nil || batch.Work.Lifecycle != protocol.WorkCancelled {
			return err
		}
		return d.store.LiftCancellation(ctx, batch)
	})
}
