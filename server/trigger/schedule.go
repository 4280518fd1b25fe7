package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentfleet/config"
	"agentfleet/internal/contain"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// editGrace is how far back a changed schedule looks. Dispatchers may see different versions of the file
// for a while, and switching between the versions must not skip the current minute.
const editGrace = 10 * time.Second

func (r *Runner) advanceSchedules(ctx context.Context, file config.Triggers, ready []config.Trigger, state *service.TriggerState) (failures error) {
	note := func(err error) {
		if !errors.Is(err, service.ErrConflict) {
			failures = errors.Join(failures, err)
		}
	}
	for _, t := range ready {
		if t.Kind == config.OnSchedule {
			note(contain.Run(func() error { return r.advanceSchedule(ctx, t, state) }))
		}
	}
	// A schedule that is removed or disabled is marked as off, so that it does not catch up when it returns.
	for name, stored := range state.Schedules {
		stays := func(t config.Trigger) bool { return t.Name == name && t.Enabled && t.Kind == config.OnSchedule }
		if stored.Spec != "" && !slices.ContainsFunc(file.All, stays) {
			stored.Spec = ""
			note(r.outbox.MoveSchedule(ctx, state, name, stored, nil, nil))
		}
	}
	return failures
}

// advanceSchedule fires once, however many firings are due.
func (r *Runner) advanceSchedule(ctx context.Context, t config.Trigger, state *service.TriggerState) error {
	stored, known := state.Schedules[t.Name]
	changed := stored.Spec != t.Schedule.String()
	if stored.Spec = t.Schedule.String(); !known {
		stored.Since = state.Now
	} else if earliest := state.Now.Add(-editGrace); changed && stored.Since.Before(earliest) {
		stored.Since = earliest
	}
	if due := t.Schedule.Next(stored.Since); due.IsZero() || due.After(state.Now) {
		if !changed {
			return nil
		}
		return r.outbox.MoveSchedule(ctx, state, t.Name, stored, nil, nil)
	}
	stored.Since = state.Now
	starting, work, err := r.outbox.LatestWork(ctx, state, t.Name)
	if err != nil {
		return err
	}
	if starting {
		// The previous firing has not started its work yet, so it covers this firing too. Its record says why it is late.
		return r.outbox.MoveSchedule(ctx, state, t.Name, stored, nil, nil)
	}
	last, err := r.progress(ctx, service.Process, work)
	if err != nil && !protocol.IsRefusal(err, protocol.NotFound) {
		return err
	}
	if err == nil && (!last.Status.Ended() || !last.AtRest()) {
		detail := fmt.Sprintf("%s of the firing before is still %s", work, unfinished(last.Status))
		skipped := protocol.FiringRecord{Trigger: t.Name, Outcome: protocol.FiringSkipped, Work: work, Detail: detail}
		if err = r.outbox.MoveSchedule(ctx, state, t.Name, stored, nil, &skipped); err == nil {
			r.log(skipped)
		}
		return err
	}
	defer r.wakeOutbox()
	firing := protocol.Firing{Name: t.Name, Team: t.Team, Fired: protocol.Fired{Trigger: protocol.TriggerSchedule}}
	return r.outbox.MoveSchedule(ctx, state, t.Name, stored, &firing, nil)
}

func unfinished(status protocol.Status) string {
	if status.Ended() {
		return "stopping"
	}
	return string(status)
}

// progress reads a batch or a run.
func (r *Runner) progress(ctx context.Context, who service.Principal, id string) (protocol.Summary, error) {
	if protocol.IsBatch(id) {
		batch, err := r.Service.GetBatch(ctx, who, id)
		return batch.Summary, err
	}
	return r.Service.RunProgress(ctx, who, id)
}
