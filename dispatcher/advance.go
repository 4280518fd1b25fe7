package dispatcher

import (
	"context"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Advance starts the steps of a run that can start now.
func (d *Dispatcher) Advance(ctx context.Context, id string) error { return d.advance(ctx, id, false) }

// CancelRun ends a single run or a ticket's run. Cancelling a run that has ended changes nothing.
func (d *Dispatcher) CancelRun(ctx context.Context, id string) error { return d.advance(ctx, id, true) }

// advance applies a run's saved results, and then follows up: it publishes the new jobs, and starts the run that was admitted.
func (d *Dispatcher) advance(ctx context.Context, id string, cancel bool) error {
	var batch string
	for id != "" {
		var followUp store.FollowUp
		err := txn.Retrying(func() error {
			run, plan, err := d.Load(ctx, id)
			if err != nil {
				return err
			}
			batch = run.Batch
			state, err := d.stateToAdvance(ctx, run)
			if err != nil {
				return err
			}
			// An overview stops if a ticket is retried, so that it neither pays for outdated results nor posts them.
			outdated := run.AfterBatch && run.Work.NewResults
			state, effects := flow.Advance(plan, state, flow.Events{
				Start: run.Admitted, Results: run.Results, Cancel: cancel || outdated || run.Work.Lifecycle == protocol.WorkCancelled,
			}, run.Work.Now.UTC())
			next := store.Transition{State: state.Run, Steps: state.Steps, Dispatch: effects.Dispatch, Stop: effects.Stop}
			if run.Chat != "" {
				next.Output = state.RunOutput(plan)
			}
			followUp, err = d.store.Advance(ctx, run, next)
			if err == nil && state.Run.Status.Ended() && !run.State.Status.Ended() {
				// The log and the trace never get a run's input, output or error, which can all quote a ticket.
				d.config.Tracer.Ended(run.Run, state.Run)
				d.config.Log.Info("a run ended", "run", run.ID, "batch", run.Batch, "pipeline", run.Pipeline, "status", state.Run.Status)
			}
			return err
		})
		if err != nil {
			return err
		}
		d.publish(ctx, followUp.Signals)
		if followUp.ReconcileBatch {
			return d.advanceBatch(ctx, batch, flow.Reconcile)
		}
		id, cancel = followUp.Admitted, false
	}
	return nil
}

// Load reads a run that is to be changed, and its plan.
func (d *Dispatcher) Load(ctx context.Context, id string) (*store.Run, protocol.Plan, error) {
	run, err := d.store.Run(ctx, id)
	if err != nil {
		return nil, protocol.Plan{}, err
	}
	if run.Version > protocol.Version {
		return nil, protocol.Plan{}, store.ErrTooNew
	}
	snapshot, err := d.store.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return nil, protocol.Plan{}, err
	}
	return run, snapshot.Plan.Of(run.Run), nil
}

// StateOf gives a stored run in the form that package flow takes.
func StateOf(run *store.Run) flow.State {
	return flow.State{Run: run.State, Steps: run.Steps, Input: run.Input, Ticket: run.Ticket, Change: run.Change}
}

// publish sends signals whose jobs are committed. If that fails, all signals are sent again once the
// queue answers.
func (d *Dispatcher) publish(ctx context.Context, signals []protocol.Signal) {
	if len(signals) > 0 && d.config.Queue.Publish(ctx, signals...) != nil {
		d.signalsInDoubt.Store(true)
	}
}
