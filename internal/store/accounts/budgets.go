package accounts

import (
	"cmp"
	"context"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Fields of the fleet's hash.
const (
	dailyLimitField   = "daily_limit"
	monthlyLimitField = "monthly_limit"
	// budgetsField holds a budgetRecord.
	budgetsField = "budgets"
	// epochField holds a random text. A different text shows that the store has lost all its data.
	epochField = "epoch"
)

// The positions in every array that has an entry for each of the fleet's budgets.
const (
	perDay = iota
	perMonth
	budgetCount
)

// DailyLimitQuery is answered with no fields if the fleet has no daily budget.
var DailyLimitQuery = engine.Hash{Key: txn.FleetKey, Fields: []string{dailyLimitField}}

var limitFields = [budgetCount]string{perDay: dailyLimitField, perMonth: monthlyLimitField}

// budgetSource says where a limit came from.
type budgetSource struct {
	By string `json:"by,omitempty"`
	// Since is when the dispatcher with that setting started.
	Since time.Time `json:"since,omitzero"`
}

// String also covers a limit that was stored without a source.
func (s budgetSource) String() string { return cmp.Or(s.By, "the settings of an earlier start") }

// Budgets reads the fleet's budgets that are in force, with their spend.
func Budgets(ctx context.Context, db *txn.DB) (protocol.FleetBudgets, error) {
	state, err := readBudgets(ctx, db)
	if err != nil {
		return protocol.FleetBudgets{}, err
	}
	day, month := Periods(state.at)
	reading, err := db.Read(ctx, Queries(day, month)...)
	if err != nil {
		return protocol.FleetBudgets{}, err
	}
	budgets, balances := state.inForce(), Balances(reading.Answers, day, month)
	for i, budget := range []*protocol.FleetBudget{perDay: budgets.Daily, perMonth: budgets.Monthly} {
		if budget != nil {
			budget.Spent = balances[i].Spent
		}
	}
	return budgets, nil
}

// budgetRecord is what the dispatchers share in order to agree on the fleet's budgets.
type budgetRecord struct {
	// Dispatchers holds the running dispatchers that have a budget setting, by a random id.
	Dispatchers map[string]budgetLease    `json:"dispatchers,omitempty"`
	Sources     [budgetCount]budgetSource `json:"sources"`
}

// budgetLease is one dispatcher's settings, and how long they count.
type budgetLease struct {
	Settings [budgetCount]protocol.BudgetSetting `json:"settings"`
	Started  time.Time                           `json:"started"`
	Until    time.Time                           `json:"until"`
}

// budgetState is all that is stored about the budgets, at one time.
type budgetState struct {
	budgetRecord
	limits [budgetCount]*protocol.Money
	// epoch is random, and differs once the store has lost its data.
	epoch  string
	at     time.Time
	stored *txn.Fields
}

func readBudgets(ctx context.Context, db *txn.DB) (budgetState, error) {
	f, now, err := db.Hash(ctx, txn.FleetKey, budgetsField, epochField, dailyLimitField, monthlyLimitField)
	// A damaged record reads as empty, and the dispatchers write it anew.
	state := budgetState{budgetRecord: txn.Decode[budgetRecord](f, budgetsField), epoch: f.Text(epochField), at: now.UTC(), stored: f}
	for i, field := range limitFields {
		if f.Text(field) != "" {
			state.limits[i] = new(f.Money(field))
		}
	}
	if state.Dispatchers == nil {
		state.Dispatchers = map[string]budgetLease{}
	}
	return state, err
}

func (b *budgetState) inForce() protocol.FleetBudgets {
	var budgets [budgetCount]*protocol.FleetBudget
	for i, limit := range b.limits {
		if limit != nil {
			budgets[i] = &protocol.FleetBudget{Limit: *limit, SetBy: b.Sources[i].String()}
		}
	}
	return protocol.FleetBudgets{Daily: budgets[perDay], Monthly: budgets[perMonth]}
}
