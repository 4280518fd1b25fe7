package dispatcher

import (
	"context"
	"errors"
	"sync/atomic"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Candidate is a run to retry, with the count of its retries when it was chosen.
type Candidate struct {
	Run     string
	Retries int
}

// Reopen retries runs. A run that another request has retried since it was chosen is left alone.
func (d *Dispatcher) Reopen(ctx context.Context, batch string, chosen []Candidate, from string) (int, error) {
	if batch != "" {
		if err := d.FinishCancelling(ctx, batch); err != nil {
			return 0, err
		}
		if err := d.advanceBatch(ctx, batch, flow.Uncancel); err != nil {
			return 0, err
		}
	}
	defer d.SweepSoon()
	var count atomic.Int64
	err := each(chosen, func(next Candidate) error {
		return txn.Retrying(func() error {
			run, plan, err := d.Load(ctx, next.Run)
			if err != nil || run.State.Retries != next.Retries {
				return err
			}
			state, err := PlanRetry(plan, run, from)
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

// PlanRetry returns the state from which a run would go on after a retry, or the reason why the run cannot be retried.
func PlanRetry(plan protocol.Plan, run *store.Run, from string) (flow.Retried, error) {
	state, err := flow.Retry(plan, StateOf(run), from)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		name := "run " + run.ID
		if run.Key != "" {
			name += " (" + run.Key + ")"
		}
		return state, protocol.Refuse(refusal.Kind, "%s cannot be retried: %s", name, refusal.Message)
	}
	return state, err
}
