package flow_test

import (
	"testing"

	"agentfleet/dispatcher/flow"
	"agentfleet/protocol"
)

func TestANumberEqualsItsOtherSpellings(t *testing.T) {
	for _, c := range []struct {
		field, operand string
		equal          bool
	}{
		{`1.0`, "1", true},
		{`0.5`, "0.50", true},
		{`1e2`, "100", true},
		{`1`, "2", false},
		{`16`, "0x10", false},
		{`9007199254740993`, "9007199254740992", false},
		{`"1.10"`, "1.1", false},
	} {
		scope := flow.Scope{
			Plan:  protocol.Plan{Steps: []protocol.Step{{Name: "a", Agent: "a"}}},
			State: flow.State{Steps: map[string]protocol.StepState{"a": {Status: protocol.Completed, Structured: true, Output: `{"n":` + c.field + `}`}}},
		}
		for operator, want := range map[protocol.Comparison]bool{protocol.Equals: c.equal, protocol.NotEquals: !c.equal} {
			got, err := scope.Holds(&protocol.Condition{
				Value:    protocol.Template{{Source: protocol.SourceStep, Step: "a", Path: []string{"n"}}},
				Operator: operator, Operand: protocol.Template{{Text: c.operand}},
			})
			if got != want || err != nil {
				t.Errorf("%s %s %s: got %t, %v", c.field, operator, c.operand, got, err)
			}
		}
	}
}
