package budget_test

import (
	"strings"
	"testing"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
)

func TestAShortfallNamesItsLimitAndWhatIsLeft(t *testing.T) {
	step := protocol.ScopedBudget{Scope: "judge", Budget: protocol.Budget{MaxCost: 5 * protocol.Dollar}}
	for _, test := range []struct {
		limit budget.Limit
		spent protocol.Money
		want  string
	}{
		{budget.Limit{Budget: step}, 4, "the budget of step judge (max_cost_usd: 5) has $1.00 left, and the next call could cost $2.00 or more"},
		{budget.Limit{Cause: protocol.PauseCap}, 4, "The next call could cost up to $2.00, more than the $1.00 left of the $5.00 cap."},
		{budget.Limit{Cause: protocol.PauseDailyBudget, Periodic: protocol.DailyBudget}, 6, "The next call could cost up to $2.00, more than the $0.00 left of the $5.00 daily budget."},
	} {
		balance := budget.Balance{Limit: 5 * protocol.Dollar, Spent: test.spent * protocol.Dollar, Held: protocol.Dollar}
		if got := (budget.Shortfall{Limit: test.limit, Balance: balance, Needed: 2 * protocol.Dollar}).Reason(); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestACallIsOutsizedOnlyIfItIsLargeAndAUsualCallWouldFit(t *testing.T) {
	// A token costs one unit of money, so a usual call costs as much as it has tokens.
	const usual = 16 << 10
	price := protocol.Price{Rates: protocol.Rates{Input: 1_000_000}}
	for name, test := range map[string]struct {
		input         int64
		left, overrun protocol.Money
		want          bool
	}{
		"more than twice as large":          {2*usual + 1, usual, 0, true},
		"twice as large":                    {2 * usual, usual, 0, false},
		"no room for a usual call":          {10 * usual, usual - 1, 0, false},
		"no room with the provider's extra": {10 * usual, usual, 1, false},
	} {
		shortfall := budget.Shortfall{Balance: budget.Balance{Limit: test.left}, Ask: budget.Ask{Price: price, InputBound: test.input, Overrun: test.overrun}}
		if shortfall.Outsized() != test.want {
			t.Errorf("%s: want %t", name, test.want)
		}
	}
}

func TestOnlyUnattendedWorkAtAFleetBudgetGoesOnByItself(t *testing.T) {
	// In UTC it is already 15 December.
	shortfall := budget.Shortfall{At: time.Date(2026, 12, 14, 23, 0, 0, 0, time.FixedZone("", -2*60*60))}
	ofShop := protocol.BudgetID{Team: "shop", Period: protocol.Daily}
	budgets := protocol.Budgets{protocol.DailyBudget: {SetBy: "a flag"}, protocol.MonthlyBudget: {SetBy: "a file"}, ofShop: {SetBy: "a team's line"}}
	for _, test := range []struct {
		budget     protocol.BudgetID
		unattended bool
		words      string
		resumesAt  time.Time
	}{
		{protocol.DailyBudget, false, "from a flag. To change it, set budget.daily_usd", time.Time{}},
		{protocol.DailyBudget, true, "by itself at 2026-12-16 00:00 UTC", time.Date(2026, 12, 16, 0, 0, 0, 0, time.UTC)},
		{ofShop, false, "set budget.teams.shop.daily_usd", time.Time{}},
		{protocol.MonthlyBudget, true, "from a file. To change it, set budget.monthly_usd", time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		shortfall.Periodic = test.budget
		pause := shortfall.Advise(protocol.Pause{Cause: test.budget.Cause()}, budgets, test.unattended)
		if plain := pause.PageReason(); strings.Contains(plain, "budget.") || strings.Contains(plain, "by itself") != test.unattended {
			t.Errorf("the pages would say %q", plain)
		}
		if !strings.Contains(pause.Reason, test.words) || !pause.ResumesAt.Equal(test.resumesAt) {
			t.Errorf("got %+v, want %+v", pause, test)
		}
	}
	if atCap := (protocol.Pause{Cause: protocol.PauseCap}); shortfall.Advise(atCap, budgets, true) != atCap {
		t.Error("a pause at the cap got advice about the fleet's budgets")
	}
}
