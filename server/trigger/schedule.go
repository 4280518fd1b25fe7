package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentfleet/config"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// editGrace is how far back a changed schedule looks. Dispatchers may see different versions of the file
// for a while, and each change of mind must not skip the present minute.
const editGrace = 10 * time.Second

func (s *Service) keepSchedules(ctx context.Context, file config.Triggers, ready []config.Trigger, state *outbox.Triggers) (failures error) {
	note := func(err error) {
		if !errors.Is(err, txn.ErrConflict) {
			failures = errors.Join(failures, err)
		}
	}
	for _, t := range ready {
		if t.Kind == config.OnSchedule {
			note(s.keepSchedule(ctx, t, state))
		}
	}
	// A schedule that was taken out or switched off has missed nothing when it comes back.
	for name, stored := range state.Schedules {
		stays := func(t config.Trigger) bool { return t.Name == name && t.Enabled && t.Kind == config.OnSchedule }
		if stored.Spec != "" && !slices.ContainsFunc(file.All, stays) {
			stored.Spec = ""
			note((outbox.Outbox{DB: s.Store.DB}).MoveSchedule(ctx, state, name, stored, nil, nil))
		}
	}
	return failures
}

// keepSchedule fires once if any number of firings are due.
func (s *Service) keepSchedule(ctx context.Context, t config.Trigger, state *outbox.Triggers) error {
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
		return (outbox.Outbox{DB: s.Store.DB}).MoveSchedule(ctx, state, t.Name, stored, nil, nil)
	}
	stored.Since = state.Now
	starting, work, err := (outbox.Outbox{DB: s.Store.DB}).LatestWork(ctx, state, t.Name)
	if err != nil {
		return err
	}
	if starting {
		// The firing in hand stands for this one too, and its record says why it is late.
		return (outbox.Outbox{DB: s.Store.DB}).MoveSchedule(ctx, state, t.Name, stored, nil, nil)
	}
	last, err := s.progress(ctx, work)
	if err != nil && !protocol.IsRefusal(err, protocol.NotFound) {
		return err
	}
	if err == nil && (!last.Status.Ended() || !last.AtRest()) {
		detail := fmt.Sprintf("%s of the firing before is still %s", work, unfinished(last.Status))
		skipped := protocol.FiringRecord{Trigger: t.Name, Outcome: protocol.FiringSkipped, Work: work, Detail: detail}
		if err = (outbox.Outbox{DB: s.Store.DB}).MoveSchedule(ctx, state, t.Name, stored, nil, &skipped); err == nil {
			s.log(skipped)
		}
		return err
	}
	defer s.nudge()
	firing := protocol.Firing{Name: t.Name, Fired: protocol.Fired{Trigger: protocol.TriggerSchedule}}
	return (outbox.Outbox{DB: s.Store.DB}).MoveSchedule(ctx, state, t.Name, stored, &firing, nil)
}

func unfinished(status protocol.Status) string {
	if status.Ended() {
		return "stopping"
	}
	return string(status)
}

// progress reads a batch or a run.
func (s *Service) progress(ctx context.Context, id string) (protocol.Summary, error) {
	if protocol.IsBatch(id) {
		batch, err := s.Fleet.GetBatch(ctx, service.Trigger, id)
		return batch.Summary, err
	}
	run, err := s.Fleet.GetRun(ctx, service.Trigger, id)
	return run.Summary, err
}
