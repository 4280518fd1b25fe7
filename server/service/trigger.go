package service

import (
	"context"
	"slices"

	"agentfleet/config"
	"agentfleet/dispatcher/flow"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

// Compile returns the plan of a pipeline or an agent, and starts nothing. It gives config.Problems for
// definitions that are wrong. A dry run needs none of the workers' keys, programs and variables.
func (s *Service) Compile(_ context.Context, who Principal, asked protocol.Submission) (protocol.Plan, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return protocol.Plan{}, err
	}
	options := s.planOptions(asked.Model, asked.DryRun)
	options.KeysElsewhere, options.Economy = options.KeysElsewhere || asked.DryRun, asked.Economy
	compiled, err := plan.Compile(s.config.Workspace(), plan.Target{Name: asked.Name}, options)
	return compiled.Snapshot.Plan, err
}

// TriggerInput is a trigger's input setting, in which ${input} stands for the text of the event.
type TriggerInput protocol.Template

// ParseTriggerInput returns the parts that are valid, even if there are problems.
func ParseTriggerInput(written config.Text) (TriggerInput, config.Problems) {
	template, problems := plan.TriggerInput(written)
	return TriggerInput(template), problems
}

// ReadsEvent reports whether the input has ${input} in it.
func (t TriggerInput) ReadsEvent() bool {
	return slices.ContainsFunc(t, func(part protocol.Part) bool { return part.Source == protocol.SourceInput })
}

// Fill puts the event's text at ${input}, or else at the end.
func (t TriggerInput) Fill(event string) (string, error) {
	if len(t) == 0 {
		return event, nil
	}
	if !t.ReadsEvent() && event != "" {
		t = append(t, protocol.Part{Text: "\n\n"}, protocol.Part{Source: protocol.SourceInput})
	}
	return flow.Scope{State: flow.State{Input: event}}.Fill(protocol.Template(t))
}
