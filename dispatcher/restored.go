package dispatcher

import (
	"context"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/protocol"
)

var restored = protocol.Pause{
	Cause:  protocol.PauseRestored,
	Reason: "It was restored from a backup. If it went on after the backup, resuming pays for those calls again and repeats those writes of its tools.",
}

// PauseRestored takes over a store that comes from a backup, and returns the work that it leaves paused. It also applies
// the results that were saved, so that no later server ends a batch, and tells its triggers, without a person.
func (d *Dispatcher) PauseRestored(ctx context.Context) (paused []string, _ error) {
	unfinished, _, err := d.store.Activity(ctx)
	if err != nil {
		return nil, err
	}
	err = contain.Each(unfinished, parallelism, func(work store.Activity) error {
		if work.Lifecycle != protocol.WorkRunning && work.Lifecycle != protocol.WorkPaused {
			return nil
		}
		if origin, err := d.store.Origin(ctx, work.ID); err == nil && origin.Doctor {
			return d.CancelRun(ctx, work.ID)
		}
		return d.store.PauseAgain(ctx, work.Work, restored)
	})
	if err != nil {
		return nil, err
	}
	if err := d.Recover(ctx, false); err != nil {
		return nil, err
	}
	for _, work := range unfinished {
		if protocol.IsBatch(work.ID) && work.Lifecycle.Visible() {
			if err := d.advanceBatch(ctx, work.ID, flow.Reconcile); err != nil {
				return nil, err
			}
		}
	}
	unfinished, _, err = d.store.Activity(ctx)
	paused = []string{}
	for _, work := range unfinished {
		if work.Lifecycle == protocol.WorkPaused {
			paused = append(paused, work.ID)
		}
	}
	return paused, err
}
