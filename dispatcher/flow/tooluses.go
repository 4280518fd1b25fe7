package flow

import (
	"maps"

	"agentfleet/protocol"
)

// seen gathers the versions of files that the steps which have answered read or wrote, the latest winning.
// A tool step's write is checked against them, since its content may come from those steps.
func (m *machine) seen() protocol.FileVersions {
	seen := protocol.FileVersions{}
	for step := range protocol.Walk(m.plan.Steps) {
		if saw := m.Steps[step.Name].Saw; saw != nil {
			maps.Copy(seen, *saw)
		}
	}
	return seen
}

// ToolFailures sums the failed tool calls of the steps that have answered.
func (s State) ToolFailures(plan protocol.Plan) (sum protocol.ToolFailures) {
	for step := range protocol.Walk(plan.Steps) {
		sum = sum.Plus(s.Steps[step.Name].ToolFailures)
	}
	return sum
}
