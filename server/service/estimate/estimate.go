// Package estimate works out the range that a run is expected to cost, before any call is made.
//
// The range covers every route through the pipeline, with each step answering at its first try, and an
// agent with tools taking from one turn to its limit of turns.
// Retries, repair turns and fallbacks are left out. The cap bounds their cost.
package estimate

import (
	"fmt"
	"slices"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/language/schema"
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/policy/library"
	"agentfleet/protocol"
)

const (
	// English prose takes about four bytes a token; code and other languages take fewer.
	mostBytesPerToken, leastBytesPerToken = 5, 2
	// framingTokens is what a provider adds around the messages, at most.
	framingTokens = 200
	// briefOutput is the least that an agent with no history is expected to write.
	briefOutput = 50
	// toolTokens is allowed for a tool's definition, and toolResultTokens for the results of one turn.
	toolTokens, toolResultTokens = 300, 4000
)

// Estimator estimates the runs of one snapshot.
type Estimator struct {
	Snapshot *protocol.Snapshot
	// Economy prices each model's calls at its discounted tier, if it has one.
	Economy bool
	// History is by agent name.
	History map[string]budget.History
	// results is the size of what the runs estimated so far pass on to after_batch.
	results tokenRange
	runs    int
	// firstHolds has the most that each run so far holds for its first call.
	firstHolds []protocol.Money
}

type tokenRange struct{ low, high int64 }

// Run estimates one run, to which the attachments with these ids apply.
func (e *Estimator) Run(input string, ticket *protocol.Ticket, attached ...int) protocol.Estimate {
	plan := e.Snapshot.Plan.For(attached)
	scope := flow.Scope{Plan: plan, State: flow.State{Input: input, Ticket: ticket}}
	run := &walk{Estimator: *e, scope: scope, outputs: map[string]tokenRange{}, library: library.Of(e.Snapshot.Library)}
	if ticket != nil {
		run.ticketGuidance = run.library.MostBytes(new(library.About(ticket, "")))
	}
	sequence, beside := flow.Split(plan)
	main, parallel := within(run.steps(sequence), plan.Budget), run.steps(beside)
	e.addResult(run)
	e.addFirstHold(run)
	return protocol.Estimate{Low: main.Low + parallel.Low, High: main.High + parallel.High}
}

type walk struct {
	Estimator
	scope flow.Scope
	// outputs has the possible output size of each step so far, since later prompts may include those outputs.
	outputs map[string]tokenRange
	library *library.Index
	// ticketGuidance is the most bytes of skills and knowledge that the run's ticket selects.
	ticketGuidance int
	// round is the current top-level step.
	round protocol.Step
	// facts is the size of ${batch.facts}, in an overview's walk.
	facts tokenRange
	// firstRound is the first round with a paid call, and firstHold the most that one of its calls holds at first.
	firstRound string
	firstHold  protocol.Money
}

func (w *walk) steps(steps []protocol.Step) (total protocol.Estimate) {
	// Steps that test one value for equality with different texts exclude each other, so only the
	// most expensive branch counts. The map is keyed by the value, then by the text.
	branches := map[string]map[string]protocol.Money{}
	for _, step := range steps {
		when := w.enter(step)
		known := when == nil || !readsOutput(when.Value) && !readsOutput(when.Operand)
		if holds, _ := w.scope.Holds(when); known && !holds {
			continue
		}
		var value string
		if !known {
			value = w.identity(when.Value)
		}
		cost := within(w.step(step), step.Budget)
		if known {
			total.Low += cost.Low
			total.High += cost.High
			continue
		}
		w.outputs[step.Name] = tokenRange{high: w.outputs[step.Name].high}
		if when.Operator != protocol.Equals || readsOutput(when.Operand) {
			total.High += cost.High
			continue
		}
		if branches[value] == nil {
			branches[value] = map[string]protocol.Money{}
		}
		operand, _ := w.scope.Fill(when.Operand)
		branches[value][operand] += cost.High
	}
	for _, byOperand := range branches {
		var highest protocol.Money
		for _, cost := range byOperand {
			highest = max(highest, cost)
		}
		total.High += highest
	}
	return total
}

// identity is the same for two templates only if they are sure to have the same value. A later step may
// set a var again, so the identity includes the steps so far that may have set the template's vars.
func (w *walk) identity(template protocol.Template) string {
	var setters []string
	for _, part := range template {
		for _, step := range w.scope.Plan.Steps {
			if _, passed := w.outputs[step.Name]; !passed || !step.IsMain() || part.Source != protocol.SourceVars || step.Schema == nil {
				continue
			}
			if names, open := schema.Fields(step.Schema); open || slices.Contains(names, part.Path[0]) {
				setters = append(setters, step.Name)
			}
		}
	}
	return fmt.Sprint(template, setters)
}

func (w *walk) step(step protocol.Step) protocol.Estimate {
	if step.IsGroup() {
		cost := w.steps(step.Members)
		var joined tokenRange
		for _, member := range step.Members {
			joined.low += w.outputs[member.Name].low
			joined.high += w.outputs[member.Name].high
		}
		w.outputs[step.Name] = joined
		return cost
	}
	agent, isAgent := w.Snapshot.Agents[step.Agent]
	if !isAgent {
		return protocol.Estimate{}
	}
	input, output := w.prompt(step, agent), w.output(step.Agent, agent.Model)
	w.outputs[step.Name] = output
	w.noteCall(step, agent, input)
	if w.Economy {
		agent.Model.Price = agent.Model.Price.At(agent.Model.Economy)
	}
	if batch := w.batchTokens(step); batch.high > 0 {
		return inParts(step, agent, input, batch, output)
	}
	return conversation(step, agent, input, output)
}

// conversation estimates an agent's turns on one input.
func conversation(step protocol.Step, agent protocol.Agent, input, output tokenRange) protocol.Estimate {
	// At best the system prompt is read from the provider's cache.
	cached := int64(len(agent.SystemPrompt)) / mostBytesPerToken
	low, _ := budget.Cost(agent.Model.Price, protocol.Usage{Input: input.low - cached, CacheRead: cached, Output: output.low})
	cost := protocol.Estimate{Low: low}
	for turn := range mostTurns(step, agent) {
		prompt := input.high + turn*(output.high+toolResultTokens)
		if window := agent.Model.ContextTokens; window > 0 && turn > 0 {
			prompt = min(prompt, window)
		}
		cost.High += budget.WorstCase(agent.Model.Price, prompt, output.high)
	}
	return cost
}

func (w *walk) prompt(step protocol.Step, agent protocol.Agent) tokenRange {
	// An input that is too long fails its step at no cost, and reads as empty here.
	filled, _ := w.scope.Fill(step.Input)
	size := int64(len(agent.SystemPrompt) + len(filled) + len(step.Schema))
	prompt := tokenRange{size / mostBytesPerToken, size/leastBytesPerToken + framingTokens}
	prompt.high += w.context() + int64(w.guidance(step, filled))/leastBytesPerToken + int64(len(agent.Grant.Tools))*toolTokens
	counted := map[string]bool{}
	for _, part := range step.Input {
		switch {
		case part.Source == protocol.SourceStep && len(part.Path) == 0:
			prompt.low += w.outputs[part.Step].low
			prompt.high += w.outputs[part.Step].high
		case part.Source == protocol.SourceStep && !counted[part.Step]:
			// The fields of one output add up to no more than the output.
			prompt.high += w.outputs[part.Step].high
			counted[part.Step] = true
		case part.Source == protocol.SourceVars:
			for _, earlier := range w.scope.Plan.Steps {
				if earlier.IsMain() && earlier.Schema != nil && !counted[earlier.Name] {
					prompt.high += w.outputs[earlier.Name].high
					counted[earlier.Name] = true
				}
			}
		}
	}
	return prompt
}

func (w *walk) output(agent string, model protocol.Model) tokenRange {
	limit := model.MaxOutputTokens
	history := w.History[agent]
	if history.Calls == 0 {
		return tokenRange{min(briefOutput, limit), limit}
	}
	return tokenRange{min(history.Output/history.Calls/2, limit), min(history.PeakOutput*3/2, limit)}
}

func readsOutput(template protocol.Template) bool {
	return slices.ContainsFunc(template, func(part protocol.Part) bool {
		return part.Source == protocol.SourceStep || part.Source == protocol.SourceVars || part.Source == protocol.SourceBatch
	})
}

func within(cost protocol.Estimate, limit protocol.Budget) protocol.Estimate {
	if limit.MaxCost == 0 {
		return cost
	}
	return protocol.Estimate{Low: min(cost.Low, limit.MaxCost), High: min(cost.High, limit.MaxCost)}
}
