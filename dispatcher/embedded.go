package dispatcher

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

var (
	interrupted = protocol.Pause{Cause: protocol.PauseInterrupted, Reason: "The command that ran it was stopped."}
	unserved    = protocol.Pause{
		Cause: protocol.PauseUnserved, Reason: "The server that ran it is down. It goes on when `agentfleet serve` starts again.",
	}
)

// Recover takes over an embedded store, whose last owner is dead. Call it before Start and before any
// worker runs. Only a server goes on with a server's work; everything else waits to be resumed.
func (d *Dispatcher) Recover(ctx context.Context, serving bool) error {
	d.budgets.Alone()
	last, err := d.store.Mode(ctx)
	if err != nil {
		return err
	}
	mode := store.ModeCommand
	if serving {
		mode = store.ModeServe
	}
	err = d.forActive(ctx, func(owner store.Work) error {
		switch running := owner.Lifecycle == protocol.WorkRunning; {
		case running && last != store.ModeServe:
			return d.pause(ctx, owner, interrupted)
		case running && !serving:
			return d.pause(ctx, owner, unserved)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if mode != last {
		if err := d.store.SetMode(ctx, mode); err != nil {
			return err
		}
	}
	err = d.forActive(ctx, func(owner store.Work) error {
		if serving && owner.Pause != nil && owner.Pause.Cause == protocol.PauseUnserved {
			return d.store.Resume(ctx, owner, owner.Cap)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.reclaimJobs(ctx)
}

// reclaimJobs ends the dead owner's leases and applies the results that it saved, so that the first
// thing shown is final. A run that cannot be read is left for the sweeper to report.
func (d *Dispatcher) reclaimJobs(ctx context.Context) error {
	jobs, err := d.store.Jobs(ctx)
	if err != nil {
		return err
	}
	return each(jobs, func(job store.JobID) error {
		err := d.store.EndLease(ctx, job)
		if err == nil {
			err = d.advance(ctx, job.Run, false)
		}
		if protocol.IsRefusal(err, protocol.Unavailable) {
			return err
		}
		return ctx.Err()
	})
}

// Interrupt pauses all running work, for a one-shot command that is told to stop.
func (d *Dispatcher) Interrupt(ctx context.Context) error {
	return d.forActive(ctx, func(owner store.Work) error {
		if owner.Lifecycle == protocol.WorkRunning {
			return d.pause(ctx, owner, interrupted)
		}
		return nil
	})
}

// pause completes a batch whose last ticket has just ended, which would otherwise be found paused by a retry.
// It leaves work that only waits for approval as it is: nothing of that can start until a person answers.
func (d *Dispatcher) pause(ctx context.Context, owner store.Work, why protocol.Pause) error {
	if asking, err := d.onlyAsks(ctx, owner); err != nil || asking {
		return err
	}
	if err := d.store.Pause(ctx, owner, why); err != nil || !protocol.IsBatch(owner.ID) {
		return err
	}
	return d.tend(ctx, owner.ID)
}

func (d *Dispatcher) onlyAsks(ctx context.Context, owner store.Work) (bool, error) {
	if owner.Stalled == 0 || !protocol.IsBatch(owner.ID) {
		return owner.Stalled > 0, nil
	}
	batch, err := d.store.Batch(ctx, owner.ID)
	return err == nil && batch.Counts.Pending == batch.Work.Stalled, err
}

func (d *Dispatcher) forActive(ctx context.Context, change func(store.Work) error) error {
	return store.Retrying(func() error {
		owners, err := d.store.ActiveWork(ctx)
		if err != nil {
			return err
		}
		return each(owners, change)
	})
}
