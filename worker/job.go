package worker

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/agent"
	"agentfleet/worker/model"
)

// longestTurn is how long after a message its slot still offers to take a next job. Work thus keeps coming back
// through the queue, which spreads it over all workers, the new ones too.
const longestTurn = 2 * time.Second

// turn is a slot's work on one message: the message's job, and then each job that the scheduler hands on.
type turn struct {
	*Worker
	delivery queue.Delivery
	began    time.Time
}

// handle runs the turn of a message. ctx ends when the worker drains.
//
// The message is acknowledged whatever happens to the jobs, since every unfinished job has a timer in the
// store that brings it back.
func (w *Worker) handle(ctx context.Context, delivery queue.Delivery) {
	t, signal := turn{Worker: w, delivery: delivery, began: time.Now()}, delivery.Signal()
	err := contain.Run(func() error {
		lease, err := w.config.Store.Claim(ctx, store.JobID{Run: signal.Run, Step: signal.Step}, w.config.Lease, w.config.Log)
		for lease != nil {
			lease = t.runLeased(ctx, lease)
		}
		return err
	})
	switch {
	case err == nil, errors.Is(err, store.ErrNoJob):
	case ctx.Err() != nil || protocol.IsRefusal(err, protocol.Unavailable):
		delivery.Return()
		return
	default:
		w.config.Log.Warn("leaving a job to other workers", "run", signal.Run, "step", signal.Step, "error", err)
	}
	delivery.Ack()
}

// runLeased runs a job and publishes its signals. It returns the next job of the turn, or nil.
func (t turn) runLeased(ctx context.Context, lease *store.Lease) *store.Lease {
	next, signals := t.runTask(ctx, lease)
	publish := func() {
		if err := t.config.Queue.Publish(context.WithoutCancel(ctx), append(signals, lease.Signals()...)...); err != nil {
			lease.Log().Warn("leaving a message to the sweeper", "error", err)
		}
	}
	if next == nil {
		publish()
	} else if len(signals) > 0 {
		// Nothing renews the next lease yet, so it must not wait for the queue.
		t.working.Go(publish)
	}
	return next
}

// runTask renews a lease while its task runs, and then ends the lease.
func (t turn) runTask(ctx context.Context, lease *store.Lease) (next *store.Lease, signals []protocol.Signal) {
	// Draining stops neither a call in flight nor the saving of what was paid for.
	lasting, endSpan := t.config.Tracer.Step(context.WithoutCancel(ctx), lease.Run, lease.Task)
	status, log := protocol.Pending, lease.Log()
	defer func() {
		endSpan(status)
		log.Debug("leaving a step", "attempt", lease.Task.Attempt, "status", status)
	}()
	leased, abandon := context.WithCancelCause(lasting)
	defer t.keepAlive(leased, abandon, lease, t.delivery)()
	defer abandon(nil)

	var ending agent.Ending
	err := contain.Run(func() (err error) {
		ending, err = t.execute(ctx, leased, lease)
		return err
	})
	switch {
	case errors.Is(err, store.ErrSetAside):
		return nil, nil
	case errors.Is(err, store.ErrLeaseLost):
	case errors.Is(err, store.ErrCancelled), errors.Is(err, context.Canceled), protocol.IsRefusal(err, protocol.Unavailable):
		// Nothing was paid for that is not saved, so a draining worker need not wait for the store.
		err = lease.Release(ctx)
	case err != nil:
		ending = agent.Ending{Result: protocol.Result{Status: protocol.Failed, Error: err.Error()}}
		fallthrough
	default:
		status = ending.Status
		next, signals, err = t.finish(lasting, lease, t.offer(ctx), ending)
	}
	switch {
	case errors.Is(err, store.ErrLeaseLost):
		log.Info("dropping a job that was cancelled or given to another worker")
	case err != nil:
		log.Warn("leaving a lease to run out", "error", err)
	}
	return next, signals
}

// offer is nil when the slot must go back to the queue. A worker with no free slot asks the queue for nothing, so keeping
// the slot then would starve the jobs that wait there, those of single runs among them.
func (t turn) offer(ctx context.Context) *store.Offer {
	if all, inUse := t.Slots(); inUse == all || ctx.Err() != nil || time.Since(t.began) > longestTurn {
		return nil
	}
	return &store.Offer{Term: t.config.Lease, Log: t.config.Log}
}

// finish saves a result. If the run cannot be advanced along with it, as when a parallel step ends at the same
// moment, the result is saved alone for a dispatcher.
func (t turn) finish(ctx context.Context, lease *store.Lease, offer *store.Offer, ending agent.Ending) (next *store.Lease, signals []protocol.Signal, err error) {
	err = contain.Run(func() (err error) {
		next, signals, err = t.config.Scheduler.Finish(ctx, lease, offer, ending.Result, ending.Last...)
		return err
	})
	if err != nil {
		err = lease.Finish(ctx, ending.Result, ending.Last...)
	}
	return next, signals, err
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
