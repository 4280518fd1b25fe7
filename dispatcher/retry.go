package dispatcher

import (
	"context"
	"errors"
	"sync/atomic"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Candidate is a run to retry. Its counts are those at the time when it was chosen.
type Candidate struct {
	Run             string
	Retries         int
	OverviewIntents int64
}

// Reopen retries runs. A run that another request has retried since it was chosen is left alone.
func (d *Dispatcher) Reopen(ctx context.Context, batch string, chosen []Candidate, from string) (int, error) {
	if batch != "" {
		if err := d.uncancel(ctx, batch); err != nil {
			return 0, err
		}
	}
	defer d.SweepSoon()
	var count atomic.Int64
	err := contain.Each(chosen, parallelism, func(next Candidate) error {
		return txn.Retrying(func() error {
			run, plan, err := d.Load(ctx, next.Run)
			if err != nil || run.State.Retries != next.Retries {
				return err
			}
			if run.Work.OverviewIntents != next.OverviewIntents {
				return protocol.Refuse(protocol.Conflict, "the overview of batch %s began a write meanwhile; retry again", batch)
			}
			retry, err := PlanRetry(plan, run, from)
			if err == nil {
				err = d.store.Reopen(ctx, run, retry)
			}
			if err == nil {
				count.Add(1)
			}
			return err
		})
	})
	if batch != "" {
		// This stops an overview that the retry has outdated. If it fails, the overview stops at the end of its step.
		_ = d.Advance(ctx, protocol.OverviewRunID(batch))
	}
	return int(count.Load()), err
}

func (d *Dispatcher) uncancel(ctx context.Context, batch string) error {
	if err := d.Conclude(ctx, batch); err != nil {
		return err
	}
	return d.advanceBatch(ctx, batch, flow.Uncancel)
}

// PlanRetry returns the state from which a run would go on after a retry, or the reason why the run cannot be retried.
func PlanRetry(plan protocol.Plan, run *store.Run, from string) (store.Retry, error) {
	state, err := flow.Retry(plan, StateOf(run), from)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		name := "run " + run.ID
		if run.Key != "" {
			name += " (" + run.Key + ")"
		}
		return store.Retry{}, protocol.Refuse(refusal.Kind, "%s cannot be retried: %s", name, refusal)
	}
	return store.Retry{State: state.Run, Steps: state.Steps, Restarted: state.Restarted}, err
}
