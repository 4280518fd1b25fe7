package budget_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
)

const cent = protocol.Dollar / 100

var tiered = protocol.Price{
	Rates: protocol.Rates{Input: 200 * cent, Output: 1000 * cent, CacheRead: 20 * cent, CacheWrite: 250 * cent},
	Long: &protocol.LongPromptRates{
		Above: 200_000, Rates: protocol.Rates{Input: 400 * cent, Output: 1500 * cent, CacheRead: 40 * cent, CacheWrite: 500 * cent},
	},
}

func TestEachTokenIsPricedOnce(t *testing.T) {
	for name, test := range map[string]struct {
		usage protocol.Usage
		want  protocol.Money
	}{
		"cache writes":                         {protocol.Usage{Input: 3, CacheWrite: 109_075, Output: 81}, 273_503_500},
		"cache reads":                          {protocol.Usage{Input: 100, CacheRead: 900, Output: 10}, 480_000},
		"at the threshold":                     {protocol.Usage{Input: 200_000}, 40 * cent},
		"cached tokens count to the next tier": {protocol.Usage{Input: 1, CacheRead: 200_000}, 80_004_000},
		"a nonsensical count cannot wrap":      {protocol.Usage{Output: math.MaxInt64}, protocol.MaxMoney},
		"a negative count is no refund":        {protocol.Usage{Input: -5}, 0},
	} {
		if got, _ := budget.Cost(tiered, test.usage); got != test.want {
			t.Errorf("%s: cost %d, want %d", name, got, test.want)
		}
	}
}

func TestNoUsageCostsMoreThanItsWorstCase(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		usage := protocol.Usage{
			Input: random.Int64N(100_000), CacheRead: random.Int64N(100_000), CacheWrite: random.Int64N(100_000), Output: random.Int64N(9000),
		}
		cost, _ := budget.Cost(tiered, usage)
		if worst := budget.WorstCase(tiered, usage.Prompt()+random.Int64N(3), usage.Output); cost > worst {
			t.Fatalf("%+v costs %s, above its worst case of %s", usage, cost, worst)
		}
	}
}

func TestDecide(t *testing.T) {
	// A token costs a cent, so the worst case is 10 + 100 cents.
	perToken := cent * 1_000_000
	ask := budget.Ask{
		Price: protocol.Price{Rates: protocol.Rates{Input: perToken, Output: perToken}}, InputBound: 10, MinOutput: 16, MaxOutput: 100,
	}
	capOf := func(limit, spent, held protocol.Money) budget.Balance {
		return budget.Balance{Limit: limit * cent, Spent: spent * cent, Held: held * cent}
	}
	budgetOf := func(limit, spent, held protocol.Money) budget.Balance {
		balance := capOf(limit, spent, held)
		balance.Flexible = true
		return balance
	}
	for name, test := range map[string]struct {
		balances []budget.Balance
		want     budget.Decision
	}{
		"fits exactly":       {[]budget.Balance{capOf(200, 40, 50)}, budget.Decision{OutputLimit: 100, Hold: 110 * cent}},
		"only holds block":   {[]budget.Balance{capOf(200, 40, 51)}, budget.Decision{Verdict: budget.Wait, OutputLimit: 100, Hold: 110 * cent}},
		"a cap never lowers": {[]budget.Balance{capOf(200, 91, 0)}, budget.Decision{Verdict: budget.Exceeds, OutputLimit: 100, Hold: 110 * cent}},
		"a budget lowers":    {[]budget.Balance{budgetOf(60, 10, 0), capOf(50, 0, 0)}, budget.Decision{OutputLimit: 40, Hold: 50 * cent}},
		"a budget waits for holds instead of lowering": {
			[]budget.Balance{budgetOf(120, 0, 60)}, budget.Decision{Verdict: budget.Wait, OutputLimit: 100, Hold: 110 * cent},
		},
		"not even a short reply": {[]budget.Balance{budgetOf(25, 0, 0)}, budget.Decision{Verdict: budget.Exceeds, Hold: 26 * cent}},
		"exceeding outranks waiting": {
			[]budget.Balance{capOf(200, 0, 100), capOf(100, 0, 0)},
			budget.Decision{Verdict: budget.Exceeds, Blocker: 1, OutputLimit: 100, Hold: 110 * cent},
		},
	} {
		if got := budget.Decide(ask, test.balances); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
	if got := budget.Decide(budget.Ask{MaxOutput: 100}, []budget.Balance{capOf(0, 5, 0)}); got.Verdict != budget.Go {
		t.Errorf("a free model was held up by a spent cap: %+v", got)
	}
}

func TestSavingsAddUpToTheUsualPriceWithNoCache(t *testing.T) {
	for _, usage := range []protocol.Usage{
		{Input: 1000, CacheRead: 9000, Output: 500},
		{Input: 1000, CacheWrite: 9000, Output: 500},
		{Input: 1000, CacheRead: 9000, Output: 500, Tier: protocol.TierBatch},
		{Input: 10_000, Output: 500, Tier: protocol.TierFlex},
	} {
		call := protocol.Call{Usage: usage}
		call.Cost, call.Rates = budget.Cost(tiered, usage)
		cache, economy := budget.Saved(call)
		if call.Cost+cache+economy != 25*cent/10 || (economy == call.Cost) != (usage.Tier != "") || (cache < 0) != (usage.CacheWrite > 0) {
			t.Errorf("%+v costs %d, and saved %d by the cache and %d by its tier", usage, call.Cost, cache, economy)
		}
	}
}

func TestLastingHoldsLeaveAQuarterOfASharedBudget(t *testing.T) {
	ask := budget.Ask{Price: protocol.Price{Rates: protocol.Rates{Output: 10 * cent}}, MaxOutput: 1_000_000, Lasting: true}
	for balance, want := range map[budget.Balance]protocol.Money{
		{Limit: 500 * cent, Spent: 100 * cent, Shared: true}: 300 * cent,
		{Limit: 500 * cent, Spent: 100 * cent}:               400 * cent,
		{Limit: 10 * cent, Shared: true}:                     10 * cent,
	} {
		for budget.Decide(ask, []budget.Balance{balance}).Verdict == budget.Go {
			balance.Held += 10 * cent
		}
		if balance.Held != want {
			t.Errorf("got %+v, want %s held", balance, want)
		}
	}
}

func TestACapForAllIsNamedOnlyWhenTheCapMakesManyRounds(t *testing.T) {
	full, roomy := budget.Balance{Limit: 100 * cent, Spent: 5 * cent, Held: 90 * cent}, budget.Balance{Limit: 1000 * cent, Held: 90 * cent}
	if many, few, free := budget.CapForAll(full, 18, 200), budget.CapForAll(full, 18, 30), budget.CapForAll(roomy, 18, 200); many != 1100*cent || few+free != 0 {
		t.Errorf("got %s for many rounds, %s for two, and %s under a cap with room", many, few, free)
	}
}
