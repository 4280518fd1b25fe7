package flow

import (
	"slices"
	"strings"
	"time"

	"agentfleet/protocol"
)

// Retry makes an ended run pending again, keeping every step before the point where it starts. That
// is the named step or, with no name, the step that failed, was cancelled or came out partial.
func Retry(plan protocol.Plan, state State, from string) (State, error) {
	m := newMachine(plan, state, time.Time{})
	stoppedAt := m.stoppedAt()
	path := pathTo(plan.Steps, from)
	switch status := state.Run.Status; {
	case !status.Ended():
		return state, protocol.Refuse(protocol.Conflict, "it has not ended; wait for it, or cancel it first")
	case status == protocol.Skipped:
		return state, protocol.Refuse(protocol.Conflict, "it was skipped, so there is nothing to run again")
	case from == "" && stoppedAt < 0:
		return state, protocol.Refuse(protocol.Conflict, "it completed; to run part of it again, name a step with --from")
	case from != "" && path == nil:
		return state, protocol.Refuse(protocol.Invalid, "it has no step %q; its steps are %s", from, stepNames(plan))
	}
	start := stoppedAt
	if from != "" {
		start = slices.IndexFunc(plan.Steps, func(step protocol.Step) bool { return step.Name == path[0].Name })
		if state.Run.Status != protocol.Partial && stoppedAt >= 0 && stoppedAt < start {
			return state, protocol.Refuse(protocol.Conflict,
				"it stopped at step %s, before %s; leave out --from to start there", plan.Steps[stoppedAt].Name, from)
		}
		m.reset(path[len(path)-1:])
		for _, group := range path[:len(path)-1] {
			m.forget(group.Name)
		}
	}
	m.reopen(plan.Steps[start])
	m.reset(plan.Steps[start+1:])
	m.Run = protocol.RunState{
		Status: protocol.Pending, Retries: m.Run.Retries + 1,
		WorkedBeforeRetry: m.elapsedBefore(plan, plan.Steps[start].Name),
	}
	return m.State, nil
}

// stoppedAt is the index of the top-level step that gave the run its status, or -1.
func (m *machine) stoppedAt() int {
	found := -1
	for i, step := range m.plan.Steps {
		status := m.Steps[step.Name].Status
		switch m.Run.Status {
		case protocol.Failed:
			// Earlier failures were ones that the run went on from.
			if status == protocol.Failed || status == protocol.Cancelled {
				found = i
			}
		case protocol.Cancelled, protocol.Partial:
			if status == m.Run.Status {
				return i
			}
		default:
		}
	}
	return found
}

// reopen readies what did not complete in a step whose inputs are unchanged.
func (m *machine) reopen(step protocol.Step) {
	state := m.Steps[step.Name]
	switch {
	case state.Status == protocol.Completed:
	case state.Interrupted:
		state.Status, state.Worked, state.WorkedBeforeFallback = "", 0, 0
		m.Steps[step.Name] = state
	default:
		m.forget(step.Name)
		for _, member := range step.Members {
			m.reopen(member)
		}
	}
}

// reset readies steps to run from nothing.
func (m *machine) reset(steps []protocol.Step) {
	for step := range protocol.Walk(steps) {
		m.forget(step.Name)
	}
}

// forget keeps only the count of attempts, which numbers the step's transcript.
func (m *machine) forget(name string) {
	m.Steps[name] = protocol.StepState{Attempts: m.Steps[name].Attempts}
}

func stepNames(plan protocol.Plan) string {
	var names []string
	for step := range protocol.Walk(plan.Steps) {
		names = append(names, step.Name)
	}
	return strings.Join(names, ", ")
}
