package terminal_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestAFlowchartBranchesForAParallelAgentAndEscapesItsCondition(t *testing.T) {
	t.Parallel()
	s, out := screen(0)
	s.Mermaid(protocol.PipelineDetail{Steps: []protocol.StepDetail{
		{Name: "end", Agent: "helper"},
		{Name: "scan", Agent: "helper", Attached: protocol.Attachment{Mode: protocol.ModeParallel, Condition: `ticket.title != "\"]; click n1 <b>"`}},
	}})
	for _, want := range []string{"flowchart TD", "start --> n1", "start -.-> n2", "#34;#93;#59; click n1 #60;b#62;"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, out)
		}
	}
}
