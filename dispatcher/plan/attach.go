package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"agentfleet/config"
	"agentfleet/protocol"
)

// Requested is what an API call attaches, by ticket key. A single run uses the empty key.
type Requested map[string][]protocol.AttachRequest

// attach inserts the attached agents among a plan's rounds in the order in which they fire, with parallel agents last.
// Agents from the pipeline's file come before agents from the request.
func (c *compiler) attach(plan protocol.Plan, written []config.Attachment) protocol.Plan {
	rounds, taken := plan.Steps, config.StepNames{}
	for step := range plan.AllSteps() {
		taken[step.Name] = true
	}
	var attached []protocol.Step
	for _, attachment := range written {
		attached = append(attached, c.attachment(attachment, len(rounds)))
	}
	attached = append(attached, c.requestedSteps(len(rounds))...)
	for i := range attached {
		attached[i].Attached.ID = i + 1
		taken[attached[i].Name] = true
	}
	slices.SortStableFunc(attached, func(a, b protocol.Step) int { return cmp.Compare(a.Attached.Priority, b.Attached.Priority) })

	plan.Steps, plan.NeedsTicket = nil, c.needsTicket
	add := func(round, suffix string, belongs func(protocol.Attachment) bool) {
		for _, step := range attached {
			if !belongs(step.Attached) {
				continue
			}
			if step.Attached.Round = round; step.Name == "" || round != "" {
				step.Name = taken.Fresh(cmp.Or(step.Name, config.StepNameOf(step.Agent)) + suffix)
			}
			plan.Steps = append(plan.Steps, step)
		}
	}
	at := func(timing protocol.Timing) func(protocol.Attachment) bool {
		return func(a protocol.Attachment) bool { return a.Timing == timing }
	}
	add("", "", func(a protocol.Attachment) bool { return a.Mode.TakesOver() })
	add("", "", at(protocol.BeforeAll))
	for _, round := range rounds {
		add(round.Name, "-before-"+round.Name, at(protocol.BeforeEach))
		plan.Steps = append(plan.Steps, round)
		add(round.Name, "-after-"+round.Name, at(protocol.AfterEach))
	}
	add("", "", at(protocol.AfterAll))
	add("", "", func(a protocol.Attachment) bool { return a.Mode == protocol.ModeParallel })
	if len(plan.Steps) > protocol.MaxPlanSteps {
		c.problems.Add(config.Position{}, "with its hooks at every round, %s is over the limit of %d steps", plan.Name, protocol.MaxPlanSteps)
	}
	return plan
}

func (c *compiler) attachment(written config.Attachment, rounds int) protocol.Step {
	// An attachment's input may read only the rounds that have ended when the attachment first fires.
	ended := map[protocol.Timing]int{protocol.AfterEach: 1, protocol.AfterAll: rounds}[written.Timing]
	all, neededTicket := c.before, c.needsTicket
	c.before = slices.DeleteFunc(slices.Clone(all), func(earlier *earlierStep) bool { return c.rounds[earlier.Name] >= ended })
	s := stepCompiler{compiler: c, round: ended - 1}
	step := s.step(written.Step, inherited{input: wholeInput()})
	c.before = all
	if written.Condition.Given() || len(written.Tickets) > 0 {
		// This attachment never applies to a run without a ticket, so it must not make the plan need one.
		c.needsTicket = neededTicket
	}
	step.Attached = protocol.Attachment{
		Mode: written.Mode, Timing: written.Timing, Priority: written.Priority, Inject: written.Inject,
		Condition: c.ticketCondition("condition", written.Condition), Tickets: written.Tickets,
	}
	if written.Mode == protocol.ModeAutonomous {
		// An autonomous agent's output is the summary that it gives the finish tool, so no schema applies.
		step.Autonomous, step.Schema = true, nil
		c.tools.use(config.Text{Position: written.Step.Position, Value: protocol.ArtifactTool})
	}
	return step
}

// requestedSteps compiles the request's attachments. A problem with the Nth agent of a list has the position "attach:N".
func (c *compiler) requestedSteps(rounds int) (steps []protocol.Step) {
	// Names from a request resolve like names that a user types, not like names in the pipeline's file.
	defer func(from *config.Definition) { c.from = from }(c.from)
	c.from = &config.Definition{}
	for _, key := range slices.Sorted(maps.Keys(c.requested)) {
		for i, request := range c.requested[key] {
			at := config.Position{File: "attach", Line: i + 1}
			written := config.Attachment{
				Mode: cmp.Or(request.Mode, protocol.ModeHook), Timing: request.Timing, Priority: request.Priority, Inject: request.Inject,
			}
			if key != "" {
				at.File, written.Tickets = fmt.Sprintf("attach[%.80q]", key), []string{key}
			}
			if len(steps) == protocol.MaxAttachments {
				c.problems.Add(at, "a request attaches at most %d agents; use condition in the pipeline's file", protocol.MaxAttachments)
				return steps
			}
			if err := written.Check(); err != nil {
				c.problems.AddError(at, err)
			}
			written.Step = config.Step{Position: at, Agent: config.Text{Position: at, Value: request.Agent}}
			steps = append(steps, c.attachment(written, rounds))
		}
	}
	return steps
}
