package humanize_test

import (
	"testing"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

func TestABatchIsPlainlyCompletedOnlyIfEveryTicketThatRanWas(t *testing.T) {
	for counts, want := range map[protocol.Counts]humanize.Outcome{
		{Total: 3, Completed: 2, Skipped: 1}:                   {Label: "completed", Like: protocol.Completed},
		{Total: 320, Completed: 61, Failed: 1, Cancelled: 258}: {Label: "partly cancelled", Like: protocol.Partial},
		{Total: 2, Cancelled: 1, Skipped: 1}:                   {Label: "all cancelled", Like: protocol.Cancelled},
		{Total: 3, Failed: 2, Skipped: 1}:                      {Label: "all failed", Like: protocol.Failed},
		{Total: 3, Completed: 2, Failed: 1}:                    {Label: "partly failed", Like: protocol.Partial},
		{Total: 3, Completed: 2, Partial: 1}:                   {Label: "partly cut short", Like: protocol.Partial},
		{Total: 3, Skipped: 3}:                                 {Label: "all skipped", Like: protocol.Skipped},
	} {
		if got := humanize.OutcomeOf(protocol.Completed, counts); got != want {
			t.Errorf("%+v is %+v, want %+v", counts, got, want)
		}
		if got := humanize.OutcomeOf(protocol.Running, counts); got.Label != "running" {
			t.Errorf("a running batch with %+v is %+v", counts, got)
		}
	}
}
