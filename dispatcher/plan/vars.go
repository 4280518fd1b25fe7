package plan

import (
	"fmt"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

// CheckVars returns an error for a name that, by the plan's schemas, can never be one of a run's vars.
func CheckVars(plan protocol.Plan, names []string) error {
	var known []string
	for _, step := range plan.Steps {
		if !step.IsMain() {
			continue
		}
		// Without a schema an agent's answer is plain text, while a tool's answer may be any object.
		output := newEarlierStep(step, step.Tool == "")
		if output.open {
			return nil
		}
		known = append(known, output.fields...)
	}
	slices.Sort(known)
	for _, name := range names {
		switch {
		case len(known) == 0:
			return fmt.Errorf("the condition reads vars.%.80s, but %s sets no vars; give a top-level step an output_schema, or test output", name, plan.Name)
		case !slices.Contains(known, name):
			return fmt.Errorf("the condition reads vars.%.80s, which no output_schema of %s has%s", name, plan.Name, suggest.Hint(name, slices.Compact(known)))
		}
	}
	return nil
}
