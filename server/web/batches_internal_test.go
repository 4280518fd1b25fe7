package web

import (
	"testing"

	"agentfleet/protocol"
)

func TestTheSuggestedCapIsAboveTheCapAndTheSpend(t *testing.T) {
	for spent, want := range map[protocol.Money]protocol.Money{protocol.Dollar: 4 * protocol.Dollar, 7 * protocol.Dollar: 9 * protocol.Dollar} {
		if got := pauseFormOf(protocol.Summary{Cost: spent, MaxCost: 2 * protocol.Dollar}, "").Suggested; got != want.Decimal() {
			t.Errorf("with %s of $2 spent, the form suggests %s, want %s", spent, got, want)
		}
	}
}
