package budget_test

import (
	"testing"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
)

func TestExpectedTokens(t *testing.T) {
	typical := budget.History{Calls: 10, Prompt: 10_000, InputBound: 40_000, Output: 5000}
	for name, test := range map[string]struct {
		history budget.History
		limits  protocol.RateLimits
		want    int64
	}{
		"no history is the worst case":     {want: 8000 + 2000},
		"a fifth over the usual":           {history: typical, want: 2400 + 600},
		"never over the worst case":        {history: budget.History{Calls: 1, Prompt: 900, InputBound: 900, Output: 9000}, want: 8000 + 2000},
		"a provider that counts the limit": {history: typical, limits: protocol.RateLimits{CountsOutputLimit: true}, want: 2400 + 2000},
	} {
		if got := test.history.ExpectedTokens(test.limits, 8000, 2000); got != test.want {
			t.Errorf("%s: %d tokens, want %d", name, got, test.want)
		}
	}
}

func TestARefusedCallCountsNoTokens(t *testing.T) {
	if got := budget.CountedTokens(protocol.RateLimits{CountsOutputLimit: true}, protocol.Usage{}, 2000); got != 0 {
		t.Errorf("%d tokens were counted", got)
	}
}
