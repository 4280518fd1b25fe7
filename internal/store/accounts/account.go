// Package accounts stores the money that calls are reserved against: caps, step budgets, and the daily and monthly
// budgets of the fleet and of each team.
package accounts

import (
	"math"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// An account's two counters follow its prefix. A run, a batch and a chat keep their cap's account in their own hash.
const (
	SpentCounter = "spent"
	heldCounter  = "held"

	capPrefix     = "cap:"
	CapField      = capPrefix + "limit"
	CapSpentField = capPrefix + SpentCounter
	CapHeldField  = capPrefix + heldCounter
)

// Unlimited is the limit of an account that has none.
const Unlimited = protocol.Money(math.MaxInt64)

// Account is a pair of counters, spent and held, with a limit on their sum.
type Account struct {
	Key    string `json:"key"`
	Prefix string `json:"prefix,omitempty"`
	// LimitKey and LimitField say where a limit that can change is stored. A step's budget has a fixed Limit instead.
	LimitKey   string         `json:"limit_key,omitempty"`
	LimitField string         `json:"limit_field,omitempty"`
	Limit      protocol.Money `json:"limit,omitempty"`
}

// Cap is the account of the cap in a hash.
func Cap(key string) Account {
	return Account{Key: key, Prefix: capPrefix, LimitKey: key, LimitField: CapField}
}

// Day names the UTC day of a time, as 2026-12-01.
func Day(at time.Time) string { return at.UTC().Format(time.DateOnly) }

// PeriodKey is the hash of the account of a day (2026-12-01) or a month (2026-12).
func PeriodKey(period string) string { return "period:" + period }

// OfBudget returns a budget's account for the day or the month of a time. A team's spend is counted whether or
// not it has a limit, so a limit that is set at noon includes the morning.
func OfBudget(id protocol.BudgetID, at time.Time) Account {
	period := Day(at)
	if id.Period == protocol.Monthly {
		period = period[:len("2006-01")]
	}
	return Account{Key: txn.TeamKey(PeriodKey(period), id.Team), LimitKey: txn.FleetKey, LimitField: limitField(id)}
}

func (a Account) counters() []string {
	return []string{a.Prefix + SpentCounter, a.Prefix + heldCounter}
}

// Queries reads the balances of some accounts. Balances decodes the answers.
func Queries(accounts ...Account) (queries []engine.Query) {
	for _, a := range accounts {
		queries = append(queries, engine.Hash{Key: a.Key, Fields: a.counters()})
		if a.LimitKey != "" {
			queries = append(queries, engine.Hash{Key: a.LimitKey, Fields: []string{a.LimitField}})
		}
	}
	return queries
}

// Balances takes the answers to Queries for the same accounts.
func Balances(answers []engine.Answer, accounts ...Account) (balances []budget.Balance) {
	next := func() *txn.Fields {
		first := answers[0]
		answers = answers[1:]
		return txn.FieldsOf(first)
	}
	for _, a := range accounts {
		counters := next()
		balance := budget.Balance{Limit: Unlimited, Spent: counters.Money(a.Prefix + SpentCounter), Held: counters.Money(a.Prefix + heldCounter)}
		if a.LimitKey == "" {
			balance.Limit, balance.Flexible = a.Limit, true
		} else if limits := next(); limits.Text(a.LimitField) != "" {
			balance.Limit, balance.Shared = limits.Money(a.LimitField), a.LimitKey == txn.FleetKey
		}
		balances = append(balances, balance)
	}
	return balances
}

// ExpectLimit guards on the account's limit being the one that was read.
func (a Account) ExpectLimit(c *txn.Change, limit protocol.Money) {
	switch {
	case a.LimitKey == "":
	case limit == Unlimited:
		c.Expect(a.LimitKey, a.LimitField, "")
	default:
		c.Expect(a.LimitKey, a.LimitField, txn.Encode(c, int64(limit)))
	}
}

// ExpectAtMost guards on what is spent and held. The guard is on a sum, so calls that all fit never conflict.
func (a Account) ExpectAtMost(c *txn.Change, amount protocol.Money) {
	c.Guard(engine.SumAtMost{Key: a.Key, Fields: a.counters(), Limit: int64(amount)})
}

// Hold reserves an amount, and fails the change if the amount does not fit the limit that was read.
func (a Account) Hold(c *txn.Change, limit, amount protocol.Money) {
	if amount == 0 {
		return
	}
	a.ExpectLimit(c, limit)
	if limit != Unlimited {
		a.ExpectAtMost(c, limit-amount)
	}
	c.Count(a.Key, a.Prefix+heldCounter, int64(amount))
}

// Settle replaces a hold with what the call cost.
func (a Account) Settle(c *txn.Change, held, cost protocol.Money) {
	c.Count(a.Key, a.Prefix+heldCounter, -int64(held))
	c.Count(a.Key, a.Prefix+SpentCounter, int64(cost))
}
