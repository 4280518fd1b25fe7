package dispatcher

import (
	"context"

	"golang.org/x/sync/errgroup"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// Advance starts the steps of a run that can start now.
func (d *Dispatcher) Advance(ctx context.Context, id string) error { return d.advance(ctx, id, false) }

// advance brings a run up to date with all that the store knows, then sees to what follows from that.
func (d *Dispatcher) advance(ctx context.Context, id string, cancel bool) error {
	var batch string
	for id != "" {
		var followUp store.FollowUp
		err := store.Retrying(func() error {
			run, plan, err := d.Load(ctx, id)
			if err != nil {
				return err
			}
			batch = run.Batch
			state, effects := flow.Advance(plan, StateOf(run), flow.Events{
				Start: run.Admitted, Results: run.Results, Cancel: cancel || run.Work.Lifecycle == protocol.WorkCancelled,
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
		if followUp.Tend {
			return d.tend(ctx, batch)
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
	return run, snapshot.Plan.For(run.Attached), nil
}

// StateOf gives a stored run in the form that package flow takes.
func StateOf(run *store.Run) flow.State {
	return flow.State{Run: run.State, Steps: run.Steps, Input: run.Input, Ticket: run.Ticket}
}

// tend fills a batch's window, completes it, or ends some of its runs if it is cancelled.
func (d *Dispatcher) tend(ctx context.Context, batch string) error {
	var toCancel []string
	err := store.Retrying(func() (err error) {
		toCancel, err = d.store.Tend(ctx, batch, sweepLimit)
		return err
	})
	if err != nil {
		return err
	}
	defer d.SweepSoon()
	return each(toCancel, func(run string) error { return d.advance(ctx, run, false) })
}

// publish sends signals whose jobs are committed. If that fails, all signals are sent again once the
// queue answers.
func (d *Dispatcher) publish(ctx context.Context, signals []protocol.Signal) {
	if len(signals) > 0 && d.config.Queue.Publish(ctx, signals...) != nil {
		d.signalsInDoubt.Store(true)
	}
}

// each works on all items, some at a time, and returns the first error.
func each[Item any](items []Item, do func(Item) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
