package trigger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// notifyName lists a team's notification URL among the triggers. No trigger can have such a name.
func notifyName(team string) string { return "(" + strings.TrimSpace("notify "+team) + ")" }

// List gives the triggers that the caller sees in file order, and then the notification URLs. Its error is config.Problems
// for a file that cannot be read.
func (r *Runner) List(ctx context.Context, who service.Principal) ([]protocol.TriggerInfo, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	file := config.LoadTriggers(r.Dir)
	if len(file.Problems) > 0 {
		return nil, file.Problems.Sorted()
	}
	state, err := r.outbox.Triggers(ctx)
	if err != nil {
		return nil, err
	}
	if !r.Serving {
		state.Budgets = r.Settings.Budgets.Over(state.Budgets)
	}
	infos := []protocol.TriggerInfo{}
	for _, t := range file.All {
		if !who.Sees(t.Team) {
			continue
		}
		problems := slices.Concat(r.obstacles(t, state.Budgets), r.pipelineProblems(ctx, t, "", t.DryRun), ticketFileProblems(t))
		if err, failed := r.listenErrors.Load(t.Name); failed {
			problems.Add(config.Position{}, "cannot listen to %s: %v", t.Subject, err)
		}
		info := protocol.TriggerInfo{
			Name: t.Name, Team: t.Team, Kind: string(t.Kind), On: cause(t), Pipeline: t.Pipeline.Value, Economy: t.Economy, Enabled: t.Enabled,
			Problems: r.lines(problems), Last: r.shownFiring(ctx, who, state.Last[t.Name]), Next: r.next(t, state.Budgets, state.Now),
		}
		if t.Batch != nil {
			info.Tickets = ticketInput(t.Batch).Name()
		}
		infos = append(infos, info)
	}
	for _, notify := range file.Notify {
		if !who.Sees(notify.Team) {
			continue
		}
		infos = append(infos, protocol.TriggerInfo{
			Name: notifyName(notify.Team), Team: notify.Team, Kind: "notify", On: "a batch ends or pauses", Enabled: true,
			Problems: r.lines(append(r.notifyProblems(notify), notify.Problems...)), Last: state.Last[notifyName(notify.Team)],
		})
	}
	return infos, nil
}

// shownFiring leaves out a firing whose work is another team's, as it is after a trigger has been given a new team.
func (r *Runner) shownFiring(ctx context.Context, who service.Principal, last *protocol.FiringRecord) *protocol.FiringRecord {
	if last != nil && last.Work != "" && who.Scope() != "" {
		if _, err := r.progress(ctx, who, last.Work); err != nil {
			return nil
		}
	}
	return last
}

func (r *Runner) next(t config.Trigger, budgets protocol.Budgets, now time.Time) time.Time {
	if t.Kind != config.OnSchedule || !t.Enabled || !budgets.BoundDaily(t.Team) || len(definitionProblems(t)) > 0 {
		return time.Time{}
	}
	return t.Schedule.Next(now)
}

func (r *Runner) lines(problems config.Problems) []string {
	if !r.Serving {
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
