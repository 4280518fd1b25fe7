package plan_test

import (
	"fmt"
	"testing"

	"agentfleet/dispatcher/plan"
)

func TestAConditionMayReadOnlyTheVarsThatAPlanCanSet(t *testing.T) {
	t.Parallel()
	workspace := withPipeline("steps: [{name: a, agent: plain, output_schema: {type: object}}]").load(t)
	check := func(name, variable string) error {
		return plan.CheckVars(compile(t, workspace, name, keyed).Snapshot.Plan, []string{variable})
	}
	expect(t, []string{fmt.Sprint(check("sorter", "knid")), fmt.Sprint(check("plain", "ready"))},
		`vars.knid…did you mean "kind"?`, "plain sets no vars")
	for name, variable := range map[string]string{"sorter": "kind", "p": "anything"} {
		if err := check(name, variable); err != nil {
			t.Error(err)
		}
	}
}
