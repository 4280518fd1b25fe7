package agent

import (
	"context"
	"fmt"
	"strings"

	"agentfleet/internal/policy/routing"
	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
)

// passOn has the job offered again if this worker has already declined or failed it, and a live worker has done neither.
func (a *Attempt) passOn(ctx context.Context) error {
	history := a.Lease.Job().History
	avoid := history.Avoid(a.Worker)
	if avoid == nil {
		return nil
	}
	if _, anyOther, err := a.liveWorkers(ctx, avoid); err != nil || !anyOther {
		return err
	}
	return a.Lease.OfferLater(ctx)
}

// decline leaves a step that this worker cannot do to the others, and pauses the work if no live worker can do it.
func (a *Attempt) decline(ctx context.Context, pause protocol.Pause) error {
	history := a.Lease.Job().History
	unable, anyOther, err := a.liveWorkers(ctx, history.Decline(a.Worker))
	switch {
	case err != nil:
		return err
	case anyOther:
		return a.Lease.HandOver(ctx, history, pause.Reason)
	case len(unable) > 0:
		pause.Reason = fmt.Sprintf("No live worker can run step %s (tried: %s): %s", a.Lease.Task.Step, strings.Join(unable, ", "), pause.Reason)
	}
	return a.Lease.Pause(ctx, pause)
}

// declineForNow leaves the step to a worker that may be able to reach the provider. It returns nil if there is none.
func (a *Attempt) declineForNow(ctx context.Context, cause string) error {
	history := a.Lease.Job().History
	if _, anyOther, err := a.liveWorkers(ctx, history.DeclineForNow(a.Worker)); err != nil || !anyOther {
		return err
	}
	return a.Lease.HandOver(ctx, history, cause)
}

func (a *Attempt) liveWorkers(ctx context.Context, avoid []string) (avoided []string, anyOther bool, _ error) {
	live, err := registry.ReadWorkers(ctx, a.Store.DB)
	avoided, anyOther = routing.Split(live, avoid)
	return avoided, anyOther, err
}
