// Package flow is the scheduler's pure core. Advance decides a run's steps, and AdvanceBatch a batch's life.
// Each takes a state, what has happened and the time, and returns the next state and its effects. Neither does I/O
// or reads a clock, so the caller can commit state and effects together, or throw them away and try again.
package flow

import (
	"maps"
	"slices"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// State is all that the scheduler knows of a run.
type State struct {
	Run   protocol.RunState
	Steps map[string]protocol.StepState
	// A run has an Input, a Ticket or, if it makes an overview, a Batch. Only Advance needs the Batch.
	Input  string
	Ticket *protocol.Ticket
	Batch  *protocol.BatchInput
	// Change is the state of the run's checkout.
	Change protocol.Change
}

// inputText is what ${input} reads.
func (s State) inputText() string {
	if s.Input == "" && s.Ticket != nil {
		return ticket.Text(*s.Ticket)
	}
	return s.Input
}

// Events is what has happened since the state was saved. Results count before a cancellation, so
// that work which was finished is kept.
type Events struct {
	// Start lets a pending run begin.
	Start bool
	// Results holds, by step, how the attempt in progress ended.
	Results map[string]protocol.Result
	Cancel  bool
}

// Effects is the work that a transition calls for, in plan order.
type Effects struct {
	Dispatch []protocol.Dispatch
	// Stop names the steps whose tasks must be withdrawn.
	Stop []string
}

// Advance applies events to a run, whose plan is as Plan.For gives it. Events that no longer apply change nothing.
func Advance(plan protocol.Plan, state State, events Events, now time.Time) (State, Effects) {
	m := newMachine(plan, state, now)
	if m.Run.Status == protocol.Pending && events.Start && !events.Cancel {
		m.Run.Status, m.Run.StartedAt = protocol.Running, now
	}
	if m.Run.Status == protocol.Running {
		for step := range protocol.Walk(plan.Steps) {
			if result, ok := events.Results[step.Name]; ok {
				m.record(step, result)
			}
		}
		m.driveRun()
	}
	if events.Cancel && !m.Run.Status.Ended() {
		m.endRun(protocol.Cancelled, "", "")
	}
	return m.State, m.effects
}

// machine builds one transition. It works on a copy of the state.
type machine struct {
	State
	plan    protocol.Plan
	now     time.Time
	effects Effects
	// overBudget holds, by scope, the errors of budgets that were exceeded in this transition.
	overBudget map[string]string
}

func newMachine(plan protocol.Plan, state State, now time.Time) *machine {
	steps := make(map[string]protocol.StepState, len(state.Steps))
	maps.Copy(steps, state.Steps)
	state.Steps = steps
	return &machine{State: state, plan: plan, now: now, overBudget: map[string]string{}}
}

func (m *machine) update(name string, change func(*protocol.StepState)) {
	state := m.Steps[name]
	change(&state)
	m.Steps[name] = state
}

// driveRun takes the run as far as it goes without a worker. The run ends when the main steps have
// ended, and so have the parallel agents that started with them.
func (m *machine) driveRun() {
	sequence, parallel := Split(m.plan)
	status, note := m.Run.MainStatus, m.Run.Error
	if status == "" {
		status, note = m.driveSequence(sequence)
	}
	// A parallel agent's context comes from the before_all hooks, which may also stop the ticket.
	reached := slices.ContainsFunc(sequence, func(step protocol.Step) bool {
		return step.Attached.Timing != protocol.BeforeAll && m.Steps[step.Name].Status != ""
	})
	for _, agent := range parallel {
		if reached {
			m.drive(agent)
		}
	}
	switch {
	case status == "":
	case slices.ContainsFunc(parallel, func(agent protocol.Step) bool { return m.Steps[agent.Name].Status == protocol.Running }):
		m.stop(sequence, protocol.Skipped, m.whyStopped(sequence))
		m.Run.MainStatus, m.Run.Error = status, note
	case status == protocol.Completed && !m.Change.IsEmpty() && !m.Change.Passed():
		// A tool step does not fail by the check, and a pipeline may go on from an agent that did.
		m.endRun(protocol.Failed, uncheckedChange(m.Change), "")
	default:
		m.endRun(status, note, m.whyStopped(sequence))
	}
}

func uncheckedChange(change protocol.Change) string {
	if change.Check == nil {
		return "step " + change.Step + " left a change on which the check has not run"
	}
	return "step " + change.Step + " left a change on which the check " + change.Check.Ending
}

// driveSequence takes the steps in order, and says how they ended. The status is empty while they are still running.
func (m *machine) driveSequence(sequence []protocol.Step) (status protocol.Status, note string) {
	if cause, over := m.overBudget[protocol.PipelineScope]; over {
		return protocol.Failed, cause
	}
	status = protocol.Completed
	for _, step := range sequence {
		m.drive(step)
		switch state := m.Steps[step.Name]; {
		case m.isFatal(step):
			return protocol.Failed, m.errorOf(step)
		case !state.Status.Ended():
			return "", ""
		case state.Status == protocol.Partial && status != protocol.Partial:
			status, note = protocol.Partial, m.errorOf(step)
		}
	}
	return status, note
}

// whyStopped says what kept the sequence from going on. It is empty if nothing did.
func (m *machine) whyStopped(sequence []protocol.Step) string {
	if _, over := m.overBudget[protocol.PipelineScope]; over {
		return "the run reached a limit of the pipeline's budget"
	}
	if fatal := slices.IndexFunc(sequence, m.isFatal); fatal >= 0 {
		return "step " + sequence[fatal].Name + " failed"
	}
	return ""
}

func (m *machine) endRun(status protocol.Status, cause, stopReason string) {
	unreached := protocol.Skipped
	if status == protocol.Cancelled {
		unreached = protocol.Cancelled
	}
	m.stop(m.plan.Steps, unreached, stopReason)
	m.Run.Status, m.Run.Error, m.Run.EndedAt = status, cause, m.now
}

// stop ends every step that has not ended, and gives it the reason.
func (m *machine) stop(steps []protocol.Step, unreached protocol.Status, reason string) {
	for step := range protocol.Walk(steps) {
		m.update(step.Name, func(state *protocol.StepState) {
			switch state.Status {
			case "":
				state.Status, state.StopReason = unreached, reason
			case protocol.Running:
				state.Status, state.StopReason = protocol.Cancelled, reason
				if hasTask(step, *state) {
					state.Interrupted = true
					m.withdraw(step.Name)
				}
			default:
			}
		})
	}
}

// withdraw stops a task. A task that this same transition dispatched is simply dropped from the effects.
func (m *machine) withdraw(name string) {
	issued := slices.IndexFunc(m.effects.Dispatch, func(d protocol.Dispatch) bool { return d.Task.Step == name })
	if issued >= 0 {
		m.effects.Dispatch = slices.Delete(m.effects.Dispatch, issued, issued+1)
		return
	}
	m.effects.Stop = append(m.effects.Stop, name)
}

// hasTask reports whether a worker runs the step. A group has a task only once its fallback does.
func hasTask(step protocol.Step, state protocol.StepState) bool {
	return !step.IsGroup() || state.InFallback
}

// pathTo returns the groups around a step, outermost first, and then the step. It is nil for an
// unknown name.
func pathTo(steps []protocol.Step, name string) []protocol.Step {
	for _, step := range steps {
		if step.Name == name {
			return []protocol.Step{step}
		}
		if inner := pathTo(step.Members, name); inner != nil {
			return append([]protocol.Step{step}, inner...)
		}
	}
	return nil
}
