package fleet

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/internal/store"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/agent"
	"agentfleet/worker/tool/finder"
	"agentfleet/worker/traced"
)

// BenchmarkToolStep is a worker's own part of the lightest step. It reads and writes no store.
func BenchmarkToolStep(b *testing.B) {
	tools := finder.New(finder.Config{})
	defer tools.Close()
	params := `{"text":"` + strings.Repeat("x", 1000) + `"}`
	attempt := agent.Attempt{
		Snapshot: &protocol.Snapshot{Toolbox: protocol.Toolbox{Pipelines: map[string]protocol.ToolPipeline{"echo": {
			Parameters: json.RawMessage(tool.AnyObject),
			Steps:      []protocol.ToolStep{{Name: "same", Transform: protocol.Transform{JQ: "."}}},
		}}}},
		Lease: &store.Lease{Task: protocol.Task{Tool: "echo", Params: json.RawMessage(params)}},
		Tools: traced.Tools{Finder: tools},
	}
	for b.Loop() {
		fresh := attempt
		if ending, err := fresh.Run(b.Context(), b.Context()); err != nil || ending.Output != params {
			b.Fatalf("%+v, %v", ending, err)
		}
	}
}
