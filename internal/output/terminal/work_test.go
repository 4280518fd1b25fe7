package terminal_test

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

func TestAStatusAndACostSayWhatTheyInclude(t *testing.T) {
	const worstCase = "$2.00             $1.00"
	work := protocol.Summary{Status: protocol.Completed, Cost: 2 * protocol.Dollar, EstimatedCost: protocol.Dollar}
	batch := protocol.BatchView{
		Summary: work, Counts: protocol.Counts{Total: 320, Completed: 62, Cancelled: 258},
		Tickets: []protocol.TicketView{{Cost: work.Cost, EstimatedCost: work.EstimatedCost}},
	}
	run := protocol.RunView{Summary: work, Steps: []protocol.StepView{
		{Agent: "backup", Status: protocol.Completed, Fallback: true, Error: "refused", Attempts: 2, Cost: work.Cost, EstimatedCost: work.EstimatedCost},
		{Status: protocol.Skipped, StopReason: "its condition did not hold"},
	}}
	for name, c := range map[string]struct {
		show func(terminal.Screen)
		want []string
	}{
		"batches": {func(s terminal.Screen) { s.Batches([]protocol.BatchView{batch}) }, []string{"partly cancelled", "62/320", "COST  OF IT WORST CASE", worstCase}},
		"batch":   {func(s terminal.Screen) { s.Batch(batch, slices.Values(batch.Tickets)) }, []string{"partly cancelled", "the bill may be lower", worstCase}},
		"runs":    {func(s terminal.Screen) { s.Runs(spool.Of(run).All()) }, []string{worstCase}},
		"run":     {func(s terminal.Screen) { s.Run(run) }, []string{worstCase, "backup, answered after this failure: refused", "its condition did not hold"}},
		"its end": {func(s terminal.Screen) { s.RunEnded(run) }, []string{"$2.00 ($1.00 of it a worst case)"}},
	} {
		s, out := screen(0)
		c.show(s)
		for _, want := range c.want {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%s lacks %q:\n%s", name, want, out)
			}
		}
	}
}
