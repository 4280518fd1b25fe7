package store

import (
	"math"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// account is a pair of counters, spent and held, that a call is reserved against.
type account struct {
	Key    string `json:"key"`
	Prefix string `json:"prefix,omitempty"`
	// LimitKey and LimitField say where a cap is kept, since that can change. A budget has a Limit.
	LimitKey   string         `json:"limit_key,omitempty"`
	LimitField string         `json:"limit_field,omitempty"`
	Limit      protocol.Money `json:"limit,omitempty"`
}

func periodAccounts(now time.Time) (daily, monthly account) {
	day := dayOf(now)
	return account{Key: periodKey(day), LimitKey: fleetKey, LimitField: dailyLimitField},
		account{Key: periodKey(day[:len("2006-01")]), LimitKey: fleetKey, LimitField: monthlyLimitField}
}

const unlimited = protocol.Money(math.MaxInt64)

// queriesPerAccount is the length of account.queries.
const queriesPerAccount = 2

func (a account) counters() []string {
	return []string{a.Prefix + spentCounter, a.Prefix + heldCounter}
}

func (a account) queries() []engine.Query {
	counters := engine.Hash{Key: a.Key, Fields: a.counters()}
	if a.LimitKey == "" {
		return []engine.Query{counters, counters}
	}
	return []engine.Query{counters, engine.Hash{Key: a.LimitKey, Fields: []string{a.LimitField}}}
}

// balance reads the answers to queries.
func (a account) balance(answers []engine.Answer) budget.Balance {
	counters, limits := fieldsOf(answers[0]), fieldsOf(answers[1])
	balance := budget.Balance{
		Limit: unlimited, Spent: counters.money(a.Prefix + spentCounter), Held: counters.money(a.Prefix + heldCounter),
	}
	switch {
	case a.LimitKey == "":
		balance.Limit, balance.Flexible = a.Limit, true
	case limits.text(a.LimitField) != "":
		balance.Limit = limits.money(a.LimitField)
	}
	return balance
}

// expectLimit guards on a cap being as it was read.
func (c *change) expectLimit(a account, balance budget.Balance) {
	switch {
	case a.LimitKey == "":
	case balance.Limit == unlimited:
		c.expect(a.LimitKey, a.LimitField, "")
	default:
		c.expect(a.LimitKey, a.LimitField, encode(c, int64(balance.Limit)))
	}
}

// hold reserves money. The guard is on the sum, so that calls which all fit never conflict.
func (c *change) hold(a account, balance budget.Balance, amount protocol.Money) {
	if amount == 0 {
		return
	}
	c.expectLimit(a, balance)
	if balance.Limit != unlimited {
		c.guard(engine.SumAtMost{Key: a.Key, Fields: a.counters(), Limit: int64(balance.Limit - amount)})
	}
	c.count(a.Key, a.Prefix+heldCounter, int64(amount))
}
