package flow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agentfleet/protocol"
)

// Retried is the pending state that a retry gives a run.
type Retried struct {
	State
	// Restarted names, in plan order, the steps that have had attempts and now run from nothing. Any other
	// step that runs again goes on from where it stopped.
	Restarted []string
}

// retrier builds one retry.
type retrier struct {
	*machine
	restarted map[string]bool
}

// Retry makes an ended run pending again, keeping every step before the point where it starts. That
// is the named step or, with no name, the step that failed, was cancelled or came out partial. Parallel
// agents that completed are kept too, unless they are named or their context is made anew.
func Retry(plan protocol.Plan, state State, from string) (Retried, error) {
	m := retrier{newMachine(plan, state, time.Time{}), map[string]bool{}}
	sequence, parallel := Split(plan)
	start, path := m.stoppedAt(sequence), pathTo(plan.Steps, from)
	unfinished := slices.ContainsFunc(parallel, func(agent protocol.Step) bool { return m.Steps[agent.Name].Status != protocol.Completed })
	switch status := state.Run.Status; {
	case !status.Ended():
		return Retried{}, protocol.Refuse(protocol.Conflict, "it has not ended; wait for it, or cancel it first")
	case status == protocol.Skipped:
		return Retried{}, protocol.Refuse(protocol.Conflict, "it was skipped, so there is nothing to run again")
	case from == "" && start == len(sequence) && !unfinished:
		return Retried{}, protocol.Refuse(protocol.Conflict, "%s; to run part of it again, %s", cmp.Or(state.Run.Error, "it completed"),
			protocol.Phrase{Full: "name a step with --from", Page: "choose a step and run again from there"})
	case from == "":
	case path == nil:
		return Retried{}, protocol.Refuse(protocol.Invalid, "it has no step %q; its steps are %s", from, stepNames(plan))
	case path[0].Attached.Mode == protocol.ModeParallel:
		m.reset(path)
		if status == protocol.Partial {
			start = len(sequence)
		}
	default:
		named := slices.IndexFunc(sequence, func(step protocol.Step) bool {
			// A whole round starts again with its hooks.
			return step.Name == path[0].Name || step.Attached.Round == from
		})
		if status != protocol.Partial && start < named {
			return Retried{}, protocol.Refuse(protocol.Conflict,
				"it stopped at step %s, before %s; %s to start there", sequence[start].Name, from,
				protocol.Phrase{Full: "leave out --from", Page: "use Retry"})
		}
		start = named
		if len(path) == 1 {
			m.reset(sequence[start : start+1])
		}
		m.reset(path[len(path)-1:])
		for _, group := range path[:len(path)-1] {
			m.restart(group.Name)
		}
	}
	if start < len(sequence) {
		m.reopen(sequence[start])
		m.reset(sequence[start+1:])
		if sequence[start].Attached.Timing == protocol.BeforeAll {
			m.reset(parallel)
		}
	}
	for _, agent := range parallel {
		m.reopen(agent)
	}
	m.Run = protocol.RunState{Status: protocol.Pending, Retries: m.Run.Retries + 1, WorkedBeforeRetry: m.elapsedBefore(sequence[:start], "")}
	retried := Retried{State: m.State}
	for step := range protocol.Walk(plan.Steps) {
		if m.restarted[step.Name] && m.Steps[step.Name].Attempts > 0 {
			retried.Restarted = append(retried.Restarted, step.Name)
		}
	}
	return retried, nil
}

// stoppedAt is the index of the step that gave the run its status, or the length of the sequence.
func (m *machine) stoppedAt(sequence []protocol.Step) int {
	found := len(sequence)
	for i, step := range sequence {
		switch status := m.Steps[step.Name].Status; {
		case m.Run.Status == protocol.Failed || m.Run.MainStatus == protocol.Failed:
			// Earlier failures were ones that the run went on from.
			if status == protocol.Failed || status == protocol.Cancelled {
				found = i
			}
		case status == m.Run.Status && (status == protocol.Cancelled || status == protocol.Partial):
			return i
		}
	}
	return found
}

// reopen prepares to run again what did not complete in a step whose inputs are unchanged.
func (m *machine) reopen(step protocol.Step) {
	state := m.Steps[step.Name]
	switch {
	case state.Status == protocol.Completed:
	case state.Interrupted:
		state.Status, state.StopReason, state.Worked, state.WorkedBeforeFallback = "", "", 0, 0
		m.Steps[step.Name] = state
	case state.InFallback && state.Wrote:
		// The step stays with its fallback, since its first agent could repeat the fallback's writes in other words.
		state = forgotten(state)
		state.InFallback = true
		m.Steps[step.Name] = state
	default:
		m.Steps[step.Name] = forgotten(state)
		for _, member := range step.Members {
			m.reopen(member)
		}
	}
}

// reset prepares steps to run from nothing.
func (m retrier) reset(steps []protocol.Step) {
	for step := range protocol.Walk(steps) {
		m.restart(step.Name)
	}
}

func (m retrier) restart(name string) {
	m.Steps[name] = forgotten(m.Steps[name])
	m.restarted[name] = true
}

// forgotten keeps only the numbers of attempts, by which the step's transcript is read.
func forgotten(state protocol.StepState) protocol.StepState {
	if state.Status == protocol.Partial {
		state.LastPartial = state.Attempts
	}
	return protocol.StepState{Attempts: state.Attempts, LastPartial: state.LastPartial}
}

func stepNames(plan protocol.Plan) string {
	var names []string
	for step := range protocol.Walk(plan.Steps) {
		names = append(names, step.Name)
	}
	return strings.Join(names, ", ")
}
