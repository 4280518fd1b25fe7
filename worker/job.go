package worker

import (
	"context"
	"errors"
	"log/slog"

	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/agent"
	"agentfleet/worker/model"
)

// handle runs the job behind a message. ctx ends when the worker drains.
//
// The message is acknowledged whatever happens to the job, since every unfinished job has a timer in the
// store that brings it back.
func (w *Worker) handle(ctx context.Context, delivery queue.Delivery) {
	signal := delivery.Signal()
	log := w.config.Log.With("run", signal.Run, "step", signal.Step)
	err := contain.Run(func() error {
		lease, err := w.config.Store.Claim(ctx, store.JobID{Run: signal.Run, Step: signal.Step}, w.config.Lease, log)
		if err != nil {
			return err
		}
		w.runLeased(ctx, lease, delivery, log)
		if err := w.config.Queue.Publish(context.WithoutCancel(ctx), lease.Signals()...); err != nil {
			log.Warn("leaving a message to the sweeper", "error", err)
		}
		return nil
	})
	switch {
	case err == nil, errors.Is(err, store.ErrNoJob):
	case ctx.Err() != nil || protocol.IsRefusal(err, protocol.Unavailable):
		delivery.Return()
		return
	default:
		log.Warn("leaving a job to other workers", "error", err)
	}
	delivery.Ack()
}

// runLeased renews a lease while its task runs, and then ends the lease.
func (w *Worker) runLeased(ctx context.Context, lease *store.Lease, delivery queue.Delivery, log *slog.Logger) {
	// Draining stops neither a call in flight nor the saving of what was paid for.
	lasting, endSpan := w.config.Tracer.Step(context.WithoutCancel(ctx), lease.Run, lease.Task)
	status := protocol.Pending
	defer func() {
		endSpan(status)
		log.Debug("leaving a step", "attempt", lease.Task.Attempt, "status", status)
	}()
	leased, abandon := context.WithCancelCause(lasting)
	defer w.keepAlive(leased, abandon, lease, delivery)()
	defer abandon(nil)

	var ending agent.Ending
	err := contain.Run(func() (err error) {
		ending, err = w.execute(ctx, leased, lease)
		return err
	})
	switch {
	case err == nil:
		status, err = ending.Status, lease.Finish(lasting, ending.Result, ending.Last...)
	case errors.Is(err, store.ErrSetAside):
		return
	case errors.Is(err, store.ErrLeaseLost):
	case errors.Is(err, store.ErrCancelled), errors.Is(err, context.Canceled), protocol.IsRefusal(err, protocol.Unavailable):
		// Nothing was paid for that is not saved, so a draining worker need not wait for the store.
		err = lease.Release(ctx)
	default:
		status, err = protocol.Failed, lease.Finish(lasting, protocol.Result{Status: protocol.Failed, Error: err.Error()})
	}
	switch {
	case errors.Is(err, store.ErrLeaseLost):
		log.Info("dropping a job that was cancelled or given to another worker")
	case err != nil:
		log.Warn("leaving a lease to run out", "error", err)
	}
}

func (w *Worker) execute(ctx, leased context.Context, lease *store.Lease) (ending agent.Ending, err error) {
	if lease.Damage != nil {
		return ending, lease.Damage
	}
	snapshot, err := w.config.Store.Snapshot(ctx, lease.Run.Snapshot)
	if err != nil {
		return ending, err
	}
	attempt := agent.Attempt{
		Snapshot: snapshot, Store: w.config.Store, Lease: lease, Models: w.config.Models, Batches: w.config.Batches,
		Tools: w.config.Tools, Repositories: w.config.Repositories, Worker: w.id,
	}
	if lease.Run.DryRun {
		attempt.Models = model.DryRun{}
	}
	return attempt.Run(ctx, leased)
}
