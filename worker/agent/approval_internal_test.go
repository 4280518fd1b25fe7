package agent

import (
	"encoding/json"
	"testing"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

func TestAToolPipelineStepKeepsTheOrderOfItsKeysAndItsStoredApproval(t *testing.T) {
	t.Parallel()
	snapshot := &protocol.Snapshot{Toolbox: protocol.Toolbox{Pipelines: map[string]protocol.ToolPipeline{"echo": {}}}}
	a := Attempt{Snapshot: snapshot, Lease: &store.Lease{
		Task: protocol.Task{Step: "post", Tool: "echo", Params: json.RawMessage(`{"to":"ops","at":9}`)},
		// The ID was made from the params in the order above.
		Earlier: []protocol.Entry{{Decision: &protocol.Decision{Approval: "a-7c760a8d5530", Approved: true}}},
	}}
	arguments, err := a.stepArguments()
	if err != nil || string(arguments) != `{"to":"ops","at":9}` {
		t.Fatalf("the arguments are %s, %v", arguments, err)
	}
	if rejection, err := a.approval(t.Context(), protocol.Approval{Tool: "echo", Arguments: arguments}, "1"); rejection != "" || err != nil {
		t.Errorf("got %q, %v", rejection, err)
	}
}
