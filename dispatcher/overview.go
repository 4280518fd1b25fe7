package dispatcher

import (
	"context"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// startOverview gathers the results of a batch whose tickets have ended, and has its after_batch steps run on them.
func (d *Dispatcher) startOverview(ctx context.Context, batch *store.Batch) error {
	snapshot, err := d.store.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return err
	}
	input, err := d.gather(ctx, batch)
	if err != nil {
		return err
	}
	// An overview's subject is its content, so that scans of several sprints with one pipeline each find their own.
	content := input.Hash(batch.Pipeline)
	scan := &protocol.Scan{Subject: content, Content: content, Definitions: batch.AfterBatch}
	old, plan, err := d.Load(ctx, protocol.OverviewRunID(batch.ID))
	switch {
	case err == nil && !old.State.Status.Ended():
		// Another dispatcher has started the overview since the batch was read.
		return txn.ErrConflict
	case err == nil:
		retry, err := PlanRetry(plan, old, plan.Steps[0].Name)
		if err != nil {
			return err
		}
		return d.store.RestartOverview(ctx, batch, scan, input.Results, old, retry)
	case !protocol.IsRefusal(err, protocol.NotFound):
		return err
	case batch.Changed:
		last, err := d.store.LastResults(ctx, batch.Team, []string{content}, scan.Definitions)
		if err != nil {
			return err
		}
		scan.Cause = protocol.RerunFirst
		if earlier := last[content]; earlier != nil && earlier.Scan.Definitions == scan.Definitions {
			scan.Previous = earlier.Ref()
			if scan.Cause = StateOf(earlier).Staleness(snapshot, snapshot.Plan.AfterBatch); scan.Cause == "" {
				return d.store.ReuseOverview(ctx, batch, scan, earlier)
			}
		}
	}
	return d.store.StartOverview(ctx, batch, scan, input.Results)
}

func (d *Dispatcher) gather(ctx context.Context, batch *store.Batch) (*protocol.BatchInput, error) {
	snapshot, err := d.store.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return nil, err
	}
	facts, err := batchdata.Facts(ctx, d.store.DB, batch.ID)
	if err != nil {
		return nil, err
	}
	if facts == nil {
		// The batch was deleted after it was read.
		return nil, txn.ErrConflict
	}
	input := &protocol.BatchInput{Facts: *facts}
	for run, err := range d.store.TicketRuns(ctx, batch, protocol.Page{Limit: batch.Counts.Total}) {
		switch {
		case run == nil:
			return nil, err
		case err != nil:
			input.Results = append(input.Results, run.Unreadable())
		case run.State.Status != protocol.Skipped:
			result := StateOf(run).Result(snapshot.Plan.Of(run.Run))
			result.Vars, _ = run.Corrected(result.Vars)
			input.Results = append(input.Results, result)
		}
	}
	return input, nil
}

// RequestOverview starts the after_batch steps of a batch that was cancelled while they were due.
func (d *Dispatcher) RequestOverview(ctx context.Context, id string) error {
	if err := d.uncancel(ctx, id); err != nil {
		return err
	}
	defer d.SweepSoon()
	return txn.Retrying(func() error {
		batch, err := d.store.Batch(ctx, id)
		if err != nil {
			return err
		}
		return d.store.RequestOverview(ctx, batch)
	})
}

// stateToAdvance is StateOf, with the input of an overview's steps.
func (d *Dispatcher) stateToAdvance(ctx context.Context, run *store.Run) (state flow.State, err error) {
	if state = StateOf(run); !run.AfterBatch || run.State.Status.Ended() {
		return state, nil
	}
	if state.Batch, err = batchdata.Input(ctx, d.store.DB, run.Batch); err != nil || state.Batch.Results != nil {
		return state, err
	}
	// A reused overview is stored without the results, so that a night with no change stores no second copy of them.
	batch, err := d.store.Batch(ctx, run.Batch)
	if err != nil {
		return state, err
	}
	if state.Batch, err = d.gather(ctx, batch); err != nil {
		return state, err
	}
	return state, d.store.RestoreResults(ctx, run, state.Batch.Results)
}
