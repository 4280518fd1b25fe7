package estimate

import (
	"slices"

	"agentfleet/internal/policy/library"
	"agentfleet/protocol"
)

// enter returns the condition on which a step runs, and makes a top-level step the current round. A hook
// that is attached to a round runs on that round's condition.
func (w *walk) enter(step protocol.Step) *protocol.Condition {
	when := step.When
	for _, top := range w.scope.Plan.Steps {
		switch top.Name {
		case step.Name:
			w.round = step
		case step.Attached.Round:
			when = top.When
		}
	}
	return when
}

// context is the most tokens that hooks and the round before may add to the current step's input. The
// estimate cannot know which rounds are skipped, so it takes the largest of the rounds that may have run last.
func (w *walk) context() (most int64) {
	plan, state := w.scope.Plan, w.scope.State
	if !slices.ContainsFunc(plan.Steps, func(step protocol.Step) bool { return step.Attached.Mode == protocol.ModeHook }) {
		return 0
	}
	state.Steps = map[string]protocol.StepState{}
	at := slices.IndexFunc(plan.Steps, func(step protocol.Step) bool { return step.Name == w.round.Name })
	for {
		var tokens int64
		for _, source := range state.Context(plan, w.round) {
			tokens += w.outputs[source.Name].high + markingTokens
		}
		most = max(most, tokens)
		for at--; at >= 0 && !plan.Steps[at].IsMain(); {
			at--
		}
		if at < 0 || plan.Steps[at].When == nil && !plan.Steps[at].IsGroup() {
			return most
		}
		state.Steps[plan.Steps[at].Name] = protocol.StepState{Status: protocol.Skipped}
	}
}

// markingTokens is the most that the heading and tags around one output take.
const markingTokens = 100

// guidance is the most bytes of skills and knowledge in a step's prompt.
func (w *walk) guidance(step protocol.Step, input string) int {
	switch {
	case w.scope.State.Ticket != nil:
		return w.ticketGuidance
	case readsOutput(step.Input) || w.context() > 0:
		return w.library.MostBytes(nil)
	}
	return w.library.MostBytes(new(library.About(nil, input)))
}

func mostTurns(step protocol.Step, agent protocol.Agent) int64 {
	switch {
	case step.Autonomous:
		return int64(agent.MaxIterations)
	case len(agent.Grant.Tools) > 0:
		return int64(min(agent.MaxIterations, agent.MaxToolCalls+1))
	}
	return 1
}
