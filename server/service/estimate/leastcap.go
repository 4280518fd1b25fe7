package estimate

import (
	"slices"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
)

// unseenBytes is allowed for what a worker counts and the estimate cannot see: the results of earlier tool steps,
// escapes, and the framing of a schema and of tools.
const unseenBytes = 3000

// LeastCap is the lowest cap, in whole cents, under which the runs so far can make their first paid call. It errs a little
// high. A run that holds over twice as much as the smallest is left out, since a batch sets such a ticket aside and goes on.
func (e *Estimator) LeastCap() (least protocol.Money) {
	if len(e.firstHolds) == 0 {
		return 0
	}
	smallest := slices.Min(e.firstHolds)
	for _, hold := range e.firstHolds {
		if hold <= 2*smallest {
			least = max(least, hold)
		}
	}
	const cent = protocol.Dollar / 100
	return (least + cent - 1) / cent * cent
}

func (e *Estimator) addFirstHold(run *walk) {
	if run.firstHold > 0 {
		e.firstHolds = append(e.firstHolds, run.firstHold)
	}
}

// noteCall works out a call's hold as a worker does, which counts each byte as a token and allows for the longest answer.
func (w *walk) noteCall(step protocol.Step, agent protocol.Agent, prompt tokenRange) {
	if w.firstRound != "" && w.firstRound != w.round.Name {
		return
	}
	// A schema may be sent twice: to be enforced, and in words.
	input, output := prompt.high*leastBytesPerToken+int64(len(step.Schema))+unseenBytes, agent.Model.MaxOutputTokens
	// Unlike a cap, a budget shortens the answer to fit.
	budgets := []protocol.Budget{step.Budget, w.round.Budget, w.scope.Plan.Budget}
	for _, limit := range budgets {
		if limit.MaxTokens > 0 {
			output = min(output, limit.MaxTokens)
		}
	}
	// Economy does not lower the least cap, since a flex call and a batch's pilot are held at the usual price.
	hold := protocol.Estimate{High: budget.WorstCase(agent.Model.Price, input, output)}
	for _, limit := range budgets {
		hold = within(hold, limit)
	}
	if hold.High > 0 {
		w.firstRound, w.firstHold = w.round.Name, max(w.firstHold, hold.High)
	}
}
