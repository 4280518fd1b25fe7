package cost_test

import (
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// usual is a model with the default output limit, a mid-range price, and replies of 300 to 700 tokens.
func usual() modeltest.Options {
	return modeltest.Options{
		Kind: protocol.KindAnthropic, MaxOutputTokens: 8192,
		Price: protocol.Rates{Input: 200 * cent, Output: 1000 * cent, CacheRead: 20 * cent, CacheWrite: 250 * cent},
		Script: func(request modeltest.Request) modeltest.Answer {
			return modeltest.Answer{Usage: protocol.Usage{Output: 300 + int64(request.Number*37%401)}}
		},
	}
}

func TestACapLeavesLessThanOneWorstCaseUnused(t *testing.T) {
	t.Parallel()
	f := serve(t, usual())
	unused, worstCase := scanToTheCap(f, 30*cent)
	if unused < 0 || unused >= worstCase {
		t.Errorf("%s is unused, where a call's worst case is %s", unused, worstCase)
	}
	for _, request := range f.Model.Requests() {
		if request.MaxOutputTokens != 8192 {
			t.Fatalf("the cap lowered the output limit to %d", request.MaxOutputTokens)
		}
	}
}

// scanToTheCap runs the built-in sprint-scan until it pauses.
func scanToTheCap(f fleet, limit protocol.Money) (unused, worstCase protocol.Money) {
	f.t.Helper()
	id := f.submit("sprint-scan", int(2*limit/cent), 96, limit)
	// A large cap takes longer to reach than awaitPause waits.
	rig.Within(f.t, 10*time.Minute, "most of the cap to be spent", func() bool { return f.Model.Bill() > limit-20*cent })
	paused := f.awaitPause(id, protocol.PauseCap)
	f.expectExact(paused.Summary)
	lines, _ := f.ledger(paused.ID)
	price := f.Model.Model().Price
	for _, line := range lines {
		worstCase = max(worstCase, budget.WorstCase(price, line.InputBound, line.OutputLimit))
	}
	return limit - f.Model.Bill(), worstCase
}
