package store

import (
	"maps"
	"slices"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// countTransition raises the fleet's counters. Of a dry run it counts only the end, since its steps and times are made up.
func (c *change) countTransition(run *Run, next Transition) {
	if state := next.State; state.Status.Ended() && !run.State.Status.Ended() {
		counters.Runs(c.Change, telemetry.Runs, run.Origin, state.Status, 1)
		if !run.DryRun && state.Status != protocol.Cancelled {
			counters.Observe(c.Change, telemetry.RunDuration, state.EndedAt.Sub(state.StartedAt), run.Pipeline)
		}
	}
	if run.DryRun {
		return
	}
	for _, step := range slices.Sorted(maps.Keys(next.Steps)) {
		status := next.Steps[step].Status
		if status.Ended() && status != run.Steps[step].Status {
			counters.Add(c.Change, telemetry.Steps, 1, run.Pipeline, step, string(status))
		}
		result, hasResult := run.Results[step]
		if !hasResult {
			continue
		}
		counters.Observe(c.Change, telemetry.StepDuration, result.Worked, run.Pipeline, step)
		if run.jobs[step].Phase == Done && c.Now.After(run.Stored.Time(deadlineField+step)) {
			counters.Add(c.Change, telemetry.Repairs, 1, telemetry.RepairResult)
		}
		if run.Steps[step].Status == protocol.Running && run.Evaluation == "" {
			registry.CountSkills(c.Change, result.Skills, status)
		}
	}
	for _, dispatch := range next.Dispatch {
		switch step := dispatch.Task.Step; {
		case run.Results[step].Status != protocol.Failed:
		case next.Steps[step].InFallback:
			counters.Add(c.Change, telemetry.StepRetries, 1, run.Pipeline, step, "fallback")
		default:
			counters.Add(c.Change, telemetry.StepRetries, 1, run.Pipeline, step, "retry")
		}
	}
}
