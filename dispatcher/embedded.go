package dispatcher

import (
	"context"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

var (
	interrupted = protocol.Pause{Cause: protocol.PauseInterrupted, Reason: "The command that ran it was stopped."}
	unserved    = protocol.Pause{
		Cause: protocol.PauseUnserved, Reason: "The server that ran it is down. It goes on when `agentfleet serve` starts again.",
		Plain: "The server that ran it is down. It goes on when the server starts again.",
	}
)

// Recover takes over an embedded store, whose last host is dead. Call it before Start and before any
// worker runs. Only a server goes on with a server's work; everything else waits to be resumed.
func (d *Dispatcher) Recover(ctx context.Context, serving bool) error {
	d.budgets.Alone()
	last, err := registry.LastMode(ctx, d.store.DB)
	if err != nil {
		return err
	}
	mode := registry.ModeCommand
	if serving {
		mode = registry.ModeServe
	}
	err = d.forActive(ctx, func(work store.Work) error {
		switch running := work.Lifecycle == protocol.WorkRunning; {
		case running && last != registry.ModeServe:
			return d.pause(ctx, work, interrupted)
		case running && !serving:
			return d.pause(ctx, work, unserved)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if mode != last {
		if err := registry.SetMode(ctx, d.store.DB, mode); err != nil {
			return err
		}
	}
	err = d.forActive(ctx, func(work store.Work) error {
		if serving && work.Pause != nil && work.Pause.Cause == protocol.PauseUnserved {
			return d.store.Resume(ctx, work, work.Cap, "")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := d.store.EndCourierLeases(ctx); err != nil {
		return err
	}
	return d.reclaimJobs(ctx)
}

// reclaimJobs ends the dead host's leases and applies the results that it saved, so that users never
// see stale progress. A run that cannot be read is left for the sweeper to report.
func (d *Dispatcher) reclaimJobs(ctx context.Context) error {
	jobs, err := d.store.Jobs(ctx)
	if err != nil {
		return err
	}
	return contain.Each(jobs, parallelism, func(job store.JobID) error {
		err := contain.Run(func() error {
			if err := d.store.EndLease(ctx, job); err != nil {
				return err
			}
			return d.advance(ctx, job.Run, false)
		})
		if protocol.IsRefusal(err, protocol.Unavailable) {
			return err
		}
		return ctx.Err()
	})
}

// Interrupt pauses all running work, for a one-shot command that is told to stop.
func (d *Dispatcher) Interrupt(ctx context.Context) error {
	return d.forActive(ctx, func(work store.Work) error {
		if work.Lifecycle == protocol.WorkRunning {
			return d.pause(ctx, work, interrupted)
		}
		return nil
	})
}

// pause reconciles a batch after its pause, in case its last ticket has just ended: a later retry would otherwise find it paused.
func (d *Dispatcher) pause(ctx context.Context, work store.Work, why protocol.Pause) error {
	// Nobody waits for a doctor's checks once their process has stopped, so they are never resumed.
	if origin, err := d.store.Origin(ctx, work.ID); err == nil && origin.Doctor {
		return d.CancelRun(ctx, work.ID)
	}
	if err := d.store.Pause(ctx, work, why); err != nil || !protocol.IsBatch(work.ID) {
		return err
	}
	return d.advanceBatch(ctx, work.ID, flow.Reconcile)
}

func (d *Dispatcher) forActive(ctx context.Context, change func(store.Work) error) error {
	return txn.Retrying(func() error {
		active, err := d.store.ActiveWork(ctx)
		if err != nil {
			return err
		}
		return contain.Each(active, parallelism, change)
	})
}
