package trigger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"agentfleet/config"
	"agentfleet/internal/store/outbox"
	"agentfleet/protocol"
)

// notifyName stands for the notification URL among the triggers, none of which can have this name.
const notifyName = "(notify)"

// List gives the triggers in file order, and then the notification URL. Its error is config.Problems
// for a file that cannot be read.
func (s *Service) List(ctx context.Context) ([]protocol.TriggerInfo, error) {
	file := config.LoadTriggers(s.Dir)
	if len(file.Problems) > 0 {
		return nil, file.Problems.Sorted()
	}
	state, err := (outbox.Outbox{DB: s.Store.DB}).Triggers(ctx)
	if err != nil {
		return nil, err
	}
	if setting := s.Settings.DailyBudget; !s.Serving && setting.Given() {
		state.Budgeted = !setting.Lift
	}
	infos := []protocol.TriggerInfo{}
	for _, t := range file.All {
		problems := slices.Concat(s.obstacles(t, state.Budgeted), s.workFaults(t, t.DryRun), sourceLacks(t))
		if err, deaf := s.deaf.Load(t.Name); deaf {
			problems.Add(config.Position{}, "cannot listen to %s: %v", t.Subject, err)
		}
		info := protocol.TriggerInfo{
			Name: t.Name, Kind: string(t.Kind), On: cause(t), Pipeline: t.Pipeline.Value, Enabled: t.Enabled,
			Problems: s.lines(problems), Last: state.Last[t.Name], Next: s.next(t, state.Budgeted, state.Now),
		}
		if t.Batch != nil {
			info.Tickets = sourceName(t.Batch)
		}
		infos = append(infos, info)
	}
	if notify := file.Notify; notify != nil {
		infos = append(infos, protocol.TriggerInfo{
			Name: notifyName, Kind: "notify", On: "a batch ends or pauses", Enabled: true,
			Problems: s.lines(append(s.notifyLacks(notify), notify.Problems...)), Last: state.Last[notifyName],
		})
	}
	return infos, nil
}

func (s *Service) next(t config.Trigger, budgeted bool, now time.Time) time.Time {
	if t.Kind != config.OnSchedule || !t.Enabled || !budgeted || len(faults(t)) > 0 {
		return time.Time{}
	}
	return t.Schedule.Next(now)
}

func (s *Service) lines(problems config.Problems) []string {
	if !s.Serving {
		problems.Add(config.Position{}, "nothing fires until `agentfleet serve` runs in this workspace")
	}
	texts := []string{}
	for _, problem := range problems.Sorted() {
		texts = append(texts, problem.String())
	}
	return texts
}

func cause(t config.Trigger) string {
	switch t.Kind {
	case config.OnSchedule:
		return t.Schedule.String()
	case config.OnGitHub, config.OnJira:
		return fmt.Sprintf("POST %s%s", HooksPath, t.Kind)
	default:
		return t.Command + t.Subject + t.Follows.Value
	}
}
