package flow

import (
	"slices"
	"time"

	"agentfleet/protocol"
)

// dispatch starts a step's next attempt.
func (m *machine) dispatch(step protocol.Step, delay time.Duration) {
	m.update(step.Name, func(state *protocol.StepState) {
		if !state.Interrupted {
			state.Attempts++
		}
		state.Interrupted = false
	})
	task, err := m.task(step)
	if err != nil {
		m.giveUp(step, err.Error())
		return
	}
	m.effects.Dispatch = append(m.effects.Dispatch, protocol.Dispatch{Task: task, Delay: delay})
}

func (m *machine) task(step protocol.Step) (task protocol.Task, err error) {
	state := m.Steps[step.Name]
	task = protocol.Task{
		Step: step.Name, Attempt: state.Attempts, Retries: m.Run.Retries, LastPartial: state.LastPartial,
		Schema: step.Schema, Budgets: m.budgets(step),
		Resources: step.Resources, Approval: step.Approval, Autonomous: step.Autonomous, CitedPaths: step.CitedPaths,
		SharesWrites: m.sharesWrites(step),
		Recoverable:  slices.ContainsFunc(pathTo(m.plan.Steps, step.Name), m.recovers),
	}
	switch {
	case state.InFallback:
		task.Agent = step.Fallback.Agent
		err = m.setInput(&task, step, step.Fallback.Input)
	case step.Tool != "":
		task.Tool, task.Seen = step.Tool, m.seen()
		task.Params, err = m.scope().params(step.Params)
	default:
		task.Agent = step.Agent
		err = m.setInput(&task, step, step.Input)
	}
	return task, err
}

func (m *machine) setInput(task *protocol.Task, step protocol.Step, template protocol.Template) (err error) {
	if slices.ContainsFunc(template, readsBatch) {
		task.BatchInput, err = m.scope().fillAroundBatch(template)
	} else {
		task.Input, err = m.input(step, template)
	}
	return err
}

// recovers reports whether the run goes on if the step or group fails.
func (m *machine) recovers(step protocol.Step) bool {
	return step.Fallback != nil && !m.Steps[step.Name].InFallback || isOptional(step) || step.Attached.Mode == protocol.ModeParallel
}

// sharesWrites lists the steps that have attempted the same work: the members of a group that is
// falling back and, once a person retries the run, the fallbacks of the groups around a step.
func (m *machine) sharesWrites(step protocol.Step) (names []string) {
	path := pathTo(m.plan.Steps, step.Name)
	for _, other := range slices.AppendSeq(path[:len(path)-1], protocol.Walk(step.Members)) {
		if m.Steps[other.Name].Attempts > 0 {
			names = append(names, other.Name)
		}
	}
	return names
}

// budgets lists the budgets that a step's task counts against, outermost first.
func (m *machine) budgets(step protocol.Step) []protocol.ScopedBudget {
	var budgets []protocol.ScopedBudget
	add := func(scope string, budget protocol.Budget, used time.Duration) {
		if budget != (protocol.Budget{}) {
			budgets = append(budgets, protocol.ScopedBudget{
				Budget: budget, Scope: scope, Retries: m.Run.Retries, TimeUsed: used,
			})
		}
	}
	path := pathTo(m.plan.Steps, step.Name)
	own := m.Elapsed(step)
	if step.Attached.Mode != protocol.ModeParallel {
		add(protocol.PipelineScope, m.plan.Budget, m.elapsedBefore(m.plan.Steps, path[0].Name)-m.Run.WorkedBeforeRetry+own)
	}
	for _, group := range path[:len(path)-1] {
		add(group.Name, group.Budget, own)
	}
	// A fallback gets the step's time afresh, since running out of time is a main reason to have one.
	state := m.Steps[step.Name]
	add(step.Name, step.Budget, state.Worked-state.WorkedBeforeFallback)
	return budgets
}

// Elapsed is the time that workers spent on a step. Members run together, so a group counts its longest.
func (s State) Elapsed(step protocol.Step) time.Duration {
	var longest time.Duration
	for _, member := range step.Members {
		longest = max(longest, s.Elapsed(member))
	}
	return longest + s.Steps[step.Name].Worked
}

// elapsedBefore sums the top-level steps before the named one.
func (s State) elapsedBefore(steps []protocol.Step, name string) (sum time.Duration) {
	for _, step := range steps {
		if step.Name == name {
			break
		}
		sum += s.Elapsed(step)
	}
	return sum
}
