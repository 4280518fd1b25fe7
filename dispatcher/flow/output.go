package flow

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Output is a step's output as later steps read it: empty unless it answered, and for a group its
// members' joined.
func (s State) Output(step protocol.Step) string {
	state := s.Steps[step.Name]
	if !state.Status.Answered() {
		return ""
	}
	if hasTask(step, state) {
		return state.Output
	}
	var outputs []string
	for _, member := range step.Members {
		if output := s.Output(member); output != "" {
			outputs = append(outputs, output)
		}
	}
	return strings.Join(outputs, "\n\n")
}

// RunOutput is the output of the last step that ran, hooks aside, once the main execution has answered.
func (s State) RunOutput(plan protocol.Plan) string {
	step, ran := s.lastRound(plan.Steps)
	if !ran || !cmp.Or(s.Run.MainStatus, s.Run.Status).Answered() {
		return ""
	}
	return s.Output(step)
}

// Vars gathers the fields of the top-level steps, the latest winning. byModel names those whose value
// came from an agent rather than a tool.
func (s State) Vars(plan protocol.Plan) (vars protocol.Vars, byModel []string) {
	vars = protocol.Vars{}
	fromModel := map[string]bool{}
	for _, step := range plan.Steps {
		state := s.Steps[step.Name]
		var fields protocol.Vars
		// A schema may ask for a list or a single value, which has no fields.
		if !step.IsMain() || !state.Structured || json.Unmarshal([]byte(s.Output(step)), &fields) != nil {
			continue
		}
		for name, value := range fields {
			vars[name], fromModel[name] = value, step.Tool == "" || state.InFallback
		}
	}
	maps.DeleteFunc(fromModel, func(_ string, is bool) bool { return !is })
	return vars, slices.Sorted(maps.Keys(fromModel))
}
