package dispatcher

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// ResumeRun lifts a single run's pause, and sets its cap if the request names one.
func (d *Dispatcher) ResumeRun(ctx context.Context, id string, request protocol.ResumeRequest) error {
	return store.Retrying(func() error {
		run, err := d.store.Run(ctx, id)
		switch {
		case err != nil:
			return err
		case run.Batch != "":
			return protocol.Refuse(protocol.Conflict,
				"run %s pauses and resumes with its batch: agentfleet batch resume %s", id, run.Batch)
		case run.State.Status == protocol.Failed || run.State.Status == protocol.Cancelled:
			return protocol.Refuse(protocol.Conflict,
				"run %s is %s, not paused; to go on from where it stopped: agentfleet run retry %s", id, run.State.Status, id)
		}
		return d.resume(ctx, run.Work, request)
	})
}

// ResumeBatch lifts a batch's pause, and sets its cap if the request names one.
func (d *Dispatcher) ResumeBatch(ctx context.Context, id string, request protocol.ResumeRequest) error {
	return store.Retrying(func() error {
		batch, err := d.store.Batch(ctx, id)
		switch {
		case err != nil:
			return err
		case batch.Work.Lifecycle == protocol.WorkCancelled:
			return protocol.Refuse(protocol.Conflict,
				"batch %s is cancelled, not paused; to run the tickets that are left: agentfleet batch retry %s", id, id)
		}
		return d.resume(ctx, batch.Work, request)
	})
}

func (d *Dispatcher) resume(ctx context.Context, owner store.Work, request protocol.ResumeRequest) error {
	maxCost := owner.Cap
	if request.MaxCost != nil {
		maxCost = *request.MaxCost
	}
	switch committed := owner.Spent + owner.Held; {
	case owner.Lifecycle == protocol.WorkEnded, owner.Lifecycle == protocol.WorkRunning && maxCost == owner.Cap:
		return nil
	case maxCost != owner.Cap && maxCost < committed:
		return belowSpend(committed)
	}
	defer d.sweepNow.send()
	return d.store.Resume(ctx, owner, maxCost)
}

func belowSpend(committed protocol.Money) error {
	return protocol.Refuse(protocol.Invalid, "--max-cost is the new total, and %s is already spent or reserved; give more than that", committed)
}

// CancelRun ends a run, be it single or a ticket's. Cancelling one that has ended changes nothing.
func (d *Dispatcher) CancelRun(ctx context.Context, id string) error {
	return d.advance(ctx, id, true)
}

// CancelBatch ends a batch. Cancelling one that has ended changes nothing.
func (d *Dispatcher) CancelBatch(ctx context.Context, id string) error {
	err := store.Retrying(func() error {
		batch, err := d.store.Batch(ctx, id)
		if err != nil || batch.Counts.Pending == 0 || batch.Work.Lifecycle == protocol.WorkCancelled {
			return err
		}
		return d.store.CancelBatch(ctx, batch)
	})
	if err != nil {
		return err
	}
	return d.tend(ctx, id)
}
