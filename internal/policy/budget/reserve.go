package budget

import (
	"sort"

	"agentfleet/protocol"
)

// Ask is a call that needs a hold.
type Ask struct {
	Price      protocol.Price
	InputBound int64
	// MinOutput is the lowest output limit worth sending, and MaxOutput the one wanted.
	MinOutput, MaxOutput int64
	// Overrun is added to the worst case, for a provider that has been seen to bill that much above it.
	Overrun protocol.Money
	// Lasting marks a hold that may last for hours.
	Lasting bool
}

// Balance is the state of one cap or budget.
type Balance struct {
	Limit, Spent, Held protocol.Money
	// Flexible marks a step's or pipeline's budget, which lowers the output limit to fit. A cap
	// never does, since reaching a cap must not make answers worse.
	Flexible bool
	// Shared marks a daily or monthly budget.
	Shared bool
}

// Room is what can still be held.
func (b Balance) Room() protocol.Money { return b.Limit - b.Spent - b.Held }

// MostHeld is how much other calls may hold, if a call's hold is to fit. A lasting hold leaves a quarter of what is
// left of a shared balance, so that other work can go on meanwhile. It may take all of it if it is the only hold.
func (b Balance) MostHeld(hold protocol.Money, lasting bool) protocol.Money {
	left := b.Limit - b.Spent
	if lasting && b.Shared && hold <= left {
		return max(left-left/4-hold, 0)
	}
	return left - hold
}

// Verdict is what becomes of an Ask.
type Verdict int

// The verdicts.
const (
	// Go allows the call once its hold is committed.
	Go Verdict = iota
	// Wait means that only other calls' holds are in the way.
	Wait
	// Exceeds means that the call would not fit even with no other hold.
	Exceeds
)

// Decision is the answer to an Ask.
type Decision struct {
	Verdict Verdict
	// Blocker is the index of the balance in the way, unless the verdict is Go.
	Blocker     int
	OutputLimit int64
	Hold        protocol.Money
}

// Decide fits a call into all balances at once.
func Decide(ask Ask, balances []Balance) Decision {
	worst := func(output int64) protocol.Money { return WorstCase(ask.Price, ask.InputBound, output) + ask.Overrun }
	output := ask.MaxOutput
	if worst(output) == 0 {
		return Decision{OutputLimit: output}
	}
	least := min(ask.MinOutput, ask.MaxOutput)
	for i, balance := range balances {
		left := balance.Limit - balance.Spent
		if !balance.Flexible || worst(output) <= left {
			continue
		}
		if worst(least) > left {
			return Decision{Verdict: Exceeds, Blocker: i, Hold: worst(least)}
		}
		output = int64(sort.Search(int(output), func(n int) bool { return worst(int64(n)) > left })) - 1
	}
	decision := Decision{OutputLimit: output, Hold: worst(output)}
	for i, balance := range balances {
		switch {
		case decision.Hold > balance.Limit-balance.Spent:
			decision.Verdict, decision.Blocker = Exceeds, i
			return decision
		case balance.Held > balance.MostHeld(decision.Hold, ask.Lasting) && decision.Verdict == Go:
			decision.Verdict, decision.Blocker = Wait, i
		}
	}
	return decision
}

// CapForAll gives a cap, in whole dollars, under which all the wanted calls could hold money at once. It is zero unless the
// calls that hold money now fill the cap, and are at most a third of those wanted.
func CapForAll(filled Balance, calls, wanted int) protocol.Money {
	each := filled.Held / protocol.Money(calls)
	if filled.Room() > 2*each || wanted < 3*calls {
		return 0
	}
	return min(((filled.Spent+each*protocol.Money(wanted))*21/20/protocol.Dollar+1)*protocol.Dollar, protocol.MaxMoney)
}
