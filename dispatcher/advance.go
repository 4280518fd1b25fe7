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

// Finish is for the worker that has a step's result. It saves the result and advances the run in one commit, and follows
// that up. With an offer, the worker may get a next job: the run's own, or the first of the run that was admitted in its place.
//
// The caller publishes the signals. After an error the result is not saved, and the lease goes on unless it was lost.
func (d *Dispatcher) Finish(
	ctx context.Context, lease *store.Lease, offer *store.Offer, result protocol.Result, last ...store.Observation,
) (*store.Lease, []protocol.Signal, error) {
	run, err := lease.FinishedRun(ctx, result, last...)
	if err != nil {
		return nil, nil, err
	}
	followUp, err := d.transition(ctx, run, false, offer)
	if err != nil {
		return nil, nil, err
	}
	if run.Work.Waiting != "" {
		// The step may have freed what other jobs wait for, and a result signal has a dispatcher look at them at once.
		followUp.Signals = append(followUp.Signals, protocol.Signal{Lane: protocol.LaneResult, Version: protocol.Version, Run: run.ID, Step: lease.Task.Step})
	}
	// What cannot be followed up now has a timer, and the sweeper reports the cause.
	followUp, _ = d.follow(ctx, run.Batch, followUp, offer)
	return followUp.Lease, followUp.Signals, nil
}

// advance applies a run's saved results, follows that up, and publishes the new jobs.
func (d *Dispatcher) advance(ctx context.Context, id string, cancel bool) error {
	var batch string
	var followUp store.FollowUp
	err := txn.Retrying(func() error {
		run, err := d.store.Run(ctx, id)
		if err != nil {
			return err
		}
		batch = run.Batch
		followUp, err = d.transition(ctx, run, cancel, nil)
		return err
	})
	if err != nil {
		return err
	}
	followUp, err = d.follow(ctx, batch, followUp, nil)
	d.publish(ctx, followUp.Signals)
	return err
}

// follow starts the run that a transition admitted, or reconciles the batch. The signals and the lease that it returns
// include the transition's own, and are good after an error too.
func (d *Dispatcher) follow(ctx context.Context, batch string, followUp store.FollowUp, offer *store.Offer) (store.FollowUp, error) {
	for followUp.Admitted != "" {
		err := txn.Retrying(func() error {
			run, err := d.store.RunOf(ctx, batch, followUp.Admitted)
			if err != nil {
				return err
			}
			next, err := d.transition(ctx, run, false, offer)
			if err == nil {
				next.Signals = append(followUp.Signals, next.Signals...)
				followUp = next
			}
			return err
		})
		if err != nil {
			return followUp, err
		}
	}
	if followUp.ReconcileBatch {
		return followUp, d.advanceBatch(ctx, batch, flow.Reconcile)
	}
	return followUp, nil
}

// transition commits what package flow decides for a run as it was read.
func (d *Dispatcher) transition(ctx context.Context, run *store.Run, cancel bool, offer *store.Offer) (store.FollowUp, error) {
	plan, err := d.planOf(ctx, run)
	if err != nil {
		return store.FollowUp{}, err
	}
	state, err := d.stateToAdvance(ctx, run)
	if err != nil {
		return store.FollowUp{}, err
	}
	// An overview stops if a ticket is retried, so that it neither pays for outdated results nor posts them.
	outdated := run.AfterBatch && run.Work.NewResults
	cancel = cancel || outdated || run.Work.Lifecycle == protocol.WorkCancelled
	state, effects := flow.Advance(plan, state, flow.Events{Start: run.Admitted, Results: run.Results, Cancel: cancel}, run.Work.Now.UTC())
	next := store.Transition{State: state.Run, Steps: state.Steps, Dispatch: effects.Dispatch, Stop: effects.Stop, Cancel: cancel, Offer: offer}
	if run.Chat != "" {
		next.Output = state.RunOutput(plan)
	}
	followUp, err := d.store.Advance(ctx, run, next)
	if err == nil && state.Run.Status.Ended() && !run.State.Status.Ended() {
		// The log and the trace never get a run's input, output or error, which can all quote a ticket.
		d.config.Tracer.Ended(run.Run, state.Run)
		d.config.Log.Info("a run ended", "run", run.ID, "batch", run.Batch, "pipeline", run.Pipeline, "status", state.Run.Status)
	}
	return followUp, err
}

// Load reads a run that is to be changed, and its plan.
func (d *Dispatcher) Load(ctx context.Context, id string) (*store.Run, protocol.Plan, error) {
	run, err := d.store.Run(ctx, id)
	if err != nil {
		return nil, protocol.Plan{}, err
	}
	plan, err := d.planOf(ctx, run)
	return run, plan, err
}

func (d *Dispatcher) planOf(ctx context.Context, run *store.Run) (protocol.Plan, error) {
	if run.Version > protocol.Version {
		return protocol.Plan{}, store.ErrTooNew
	}
	snapshot, err := d.store.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return protocol.Plan{}, err
	}
	return snapshot.Plan.Of(run.Run), nil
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
