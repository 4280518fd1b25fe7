package humanize

import (
	"fmt"

	"agentfleet/protocol"
)

// Cost gives "$1.90", or "$1.90 ($1.54 of it a worst case)" if a part of it is estimated.
func Cost(cost, estimated protocol.Money) string {
	if estimated == 0 {
		return cost.String()
	}
	return fmt.Sprintf("%s (%s)", cost, WorstCase(estimated))
}

// WorstCase follows a cost of which a part is estimated, where there is no room for WorstCaseExplained.
func WorstCase(estimated protocol.Money) string { return estimated.String() + " of it a worst case" }

// WorstCaseExplained is WorstCase with its cause, as a sentence without the full stop.
func WorstCaseExplained(estimated protocol.Money) string {
	return estimated.String() + " of it is a worst case, charged for calls that were cut off or reported no usage, so the bill may be lower"
}

// Outcome is a batch's status in words that cannot mislead.
type Outcome struct {
	Label string
	// Like is the status whose colour the outcome has.
	Like protocol.Status
}

// OutcomeOf words a batch's status. A batch is completed once no ticket is left to do, however its tickets ended.
func OutcomeOf(status protocol.Status, c protocol.Counts) Outcome {
	switch {
	case status != protocol.Completed:
	case c.Cancelled > 0 && c.Cancelled+c.Skipped == c.Total:
		return Outcome{"all cancelled", protocol.Cancelled}
	case c.Cancelled > 0:
		return Outcome{"partly cancelled", protocol.Partial}
	case c.Failed > 0 && c.Failed+c.Skipped == c.Total:
		return Outcome{"all failed", protocol.Failed}
	case c.Failed > 0:
		return Outcome{"partly failed", protocol.Partial}
	case c.Partial > 0:
		return Outcome{"partly cut short", protocol.Partial}
	case c.Skipped > 0 && c.Skipped == c.Total:
		return Outcome{"all skipped", protocol.Skipped}
	}
	return Outcome{string(status), status}
}

// StepError gives a step's error. A step keeps the error of an earlier attempt, or of the agent that its fallback
// replaced, and such an error must not read as how the step ended.
func StepError(step protocol.StepView) string {
	switch {
	case step.Error == "" || step.Status == protocol.Failed || step.Status == protocol.Partial:
	case step.Fallback && step.Status == protocol.Completed:
		return fmt.Sprintf("The fallback, %s, answered after this failure: %s", step.Agent, step.Error)
	case step.Fallback:
		return fmt.Sprintf("The fallback, %s, took over after this failure: %s", step.Agent, step.Error)
	case step.Status != protocol.Completed:
		return "An earlier attempt failed: " + step.Error
	}
	return step.Error
}
