package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// result is the part of a run that does not depend on timing.
type result struct {
	run   runResult
	steps []stepResult
	// retried is set if the run may have been cancelled and retried.
	retried bool
	// diverged is set if the outcome of a write was unknown, or a retry took a step further. Both rightly change what follows.
	diverged bool
	// madeFrom holds the tickets' results that an overview read. Overviews are compared only if these agree.
	madeFrom string
}

type runResult struct {
	status                      protocol.Status
	output, vars, digest, cause string
}

type stepResult struct {
	name, group      string
	status           protocol.Status
	output, cause    string
	fallback, beside bool
	effort           effort
}

// effort is what was bought for a step.
type effort struct{ attempts, turns int }

// resultOf leaves out the members of a group that failed, and its error: timing decides which had
// finished, and which is blamed if two fail.
func (w *world) resultOf(view protocol.RunView, retried bool) result {
	// An error may advise a command with the run's id, which differs from one play to the next.
	anonymous := func(text string) string {
		return inProviderBatches.ReplaceAllString(strings.ReplaceAll(text, view.ID, "RUN"), "")
	}
	r := result{run: runResult{view.Status, view.Output, fmt.Sprintf("%s", view.Vars), anonymous(view.AgentSummary), anonymous(view.Error)}, retried: retried}
	r.diverged = w.referee.runs[view.ID].cutOff || w.referee.runs[view.ID].wentOn
	if run := w.referee.runs[view.ID]; run.AfterBatch {
		r.madeFrom = w.referee.overview(run.Batch).results
	}
	torn := map[string]bool{}
	for i, step := range view.Steps {
		w.notePaths(view, step)
		if torn[step.Group] {
			torn[step.Name] = true
			continue
		}
		isGroup := i+1 < len(view.Steps) && view.Steps[i+1].Group == step.Name
		if isGroup && (step.Status == protocol.Failed || step.Fallback) {
			torn[step.Name], step.Error, r.run.cause = true, "", ""
		}
		job := w.referee.job(store.JobID{Run: view.ID, Step: step.Name})
		spent := effort{attempts: step.Attempts - job.attemptsBefore, turns: job.turns()}
		r.steps = append(r.steps, stepResult{
			step.Name, step.Group, step.Status, step.Output, anonymous(step.Error), step.Fallback, step.Mode == protocol.ModeParallel, spent,
		})
	}
	return r
}

func (w *world) notePaths(view protocol.RunView, step protocol.StepView) {
	for path, taken := range map[event]bool{
		stepRetried:                         step.Attempts > 1 && !step.Fallback && step.Status.Answered(),
		stepFellBack:                        step.Fallback,
		stepSkipped:                         step.Status == protocol.Skipped && view.Status.Answered(),
		stepContinued:                       step.Status == protocol.Failed && view.Status.Answered(),
		stepPartial:                         strings.Contains(step.Error, "the reply was cut off"),
		siblingHalted:                       step.Status == protocol.Cancelled,
		toolStepRan:                         step.Tool != "" && step.Status.Answered(),
		limitReached:                        strings.Contains(step.Error, "it reached max_"),
		attachedRan(step.Mode, step.Timing): step.Status == protocol.Completed,
	} {
		if taken {
			w.events[path]++
		}
	}
}

// compareWith notes the first difference from the undisturbed run's results.
func (o outcome) compareWith(want map[string]result) {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if o.results[key].diverged || want[key].diverged || o.results[key].madeFrom != want[key].madeFrom {
			continue
		}
		if o.events[compared]++; want[key].madeFrom != "" {
			o.events[overviewCompared]++
		}
		if difference := firstDifference(key, o.results[key], want[key]); difference != "" {
			o.broken[sameResults] = difference
			return
		}
	}
}

// firstDifference is empty if the results agree.
func firstDifference(key string, got, want result) string {
	if got.run != want.run || len(got.steps) != len(want.steps) {
		return fmt.Sprintf("%s ended as %+v, not %+v", key, got, want)
	}
	for i, step := range got.steps {
		// A retry goes on with a step that was interrupted, but runs again what had not completed in the
		// group where it starts and among the parallel agents, and a batch's retry takes in its failed tickets.
		if got.retried && (step.group != "" || step.beside || got.run.status == protocol.Failed) {
			step.effort = want.steps[i].effort
		}
		if step != want.steps[i] {
			return fmt.Sprintf("a step of %s ended as %+v, not %+v", key, step, want.steps[i])
		}
	}
	return ""
}
