package dispatcher

import (
	"context"
	"errors"

	"agentfleet/internal/store/txn"
)

// ResumeTriggered resumes the work that a trigger started and that a budget paused in an earlier day or month.
func (d *Dispatcher) ResumeTriggered(ctx context.Context) (resumed []string, _ error) {
	active, err := d.store.ActiveWork(ctx)
	for _, work := range active {
		if work.Pause == nil || !work.Pause.DueToResume(work.Now) {
			continue
		}
		origin, err := d.store.Origin(ctx, work.ID)
		if err != nil {
			return resumed, err
		}
		if !origin.Trigger.Unattended() {
			continue
		}
		// A conflict means that a person or another dispatcher was first.
		if err := d.store.Resume(ctx, work, work.Cap, ""); err == nil {
			resumed = append(resumed, work.ID)
		} else if !errors.Is(err, txn.ErrConflict) {
			return resumed, err
		}
	}
	return resumed, err
}
