package estimate

import (
	"agentfleet/dispatcher/flow"
	"agentfleet/internal/policy/library"
	"agentfleet/protocol"
)

// resultTokens is allowed for what a ticket's result has beside its agents' answers: its planning fields and its rule checks.
const resultTokens = 300

func (e *Estimator) addResult(run *walk) {
	e.runs++
	e.results.high += resultTokens
	for _, step := range run.scope.Plan.Steps {
		if step.IsMain() || step.Attached.Mode == protocol.ModeParallel {
			e.results.high += run.outputs[step.Name].high
		}
	}
	// Only the last answer is sure to be passed on.
	if sequence, _ := flow.Split(run.scope.Plan); sequence[len(sequence)-1].IsMain() {
		e.results.low += run.outputs[sequence[len(sequence)-1].Name].low
	}
}

// Reuse notes a ticket whose earlier result, of this many bytes, the overview reads too.
func (e *Estimator) Reuse(bytes int) {
	e.results.low += int64(bytes) / mostBytesPerToken
	e.results.high += int64(bytes) / leastBytesPerToken
}

// Overview estimates the after_batch steps, on the results of the runs that Run has estimated. With no such
// run, it takes the overview to be reused as well.
func (e *Estimator) Overview(facts protocol.Facts) protocol.Estimate {
	plan := e.Snapshot.Plan.Of(protocol.Run{AfterBatch: true})
	if e.runs == 0 || len(plan.Steps) == 0 {
		return protocol.Estimate{}
	}
	size := int64(len((&protocol.BatchInput{Facts: facts}).Field([]string{"facts"})))
	run := &walk{
		Estimator: *e, scope: flow.Scope{Plan: plan}, outputs: map[string]tokenRange{}, library: library.Of(e.Snapshot.Library),
		facts: tokenRange{size / mostBytesPerToken, size / leastBytesPerToken},
	}
	return run.steps(plan.Steps)
}

// batchTokens is the size of what a step's input reads of the batch.
func (w *walk) batchTokens(step protocol.Step) (size tokenRange) {
	for _, part := range step.Input {
		switch {
		case part.Source != protocol.SourceBatch:
		case part.Path[0] == "results":
			size = tokenRange{size.low + w.results.low, size.high + w.results.high}
		case len(part.Path) == 1:
			size = tokenRange{size.low + w.facts.low, size.high + w.facts.high}
		default:
			size.high += w.facts.high
		}
	}
	return size
}

// inParts estimates a step that reads the batch beside the rest of its prompt. At the least, that is one
// conversation. At the most, the parts' answers are combined in pairs, which doubles the number of calls.
func inParts(step protocol.Step, agent protocol.Agent, prompt, batch, output tokenRange) protocol.Estimate {
	cost := conversation(step, agent, tokenRange{prompt.low + batch.low, prompt.high + batch.high}, output)
	if limit := agent.Model.PartTokens(); prompt.high+batch.high > limit {
		room := max(limit-prompt.high, limit/4)
		parts, perCall := batch.high/room+1, max(room/output.high, 2)
		calls := parts + parts/(perCall-1) + 1
		cost.High = protocol.Money(calls) * conversation(step, agent, tokenRange{high: limit}, output).High
	}
	return cost
}
