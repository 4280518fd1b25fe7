package accounts

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Fields of the fleet's hash, beside each budget's limitField.
const (
	// budgetsField holds a budgetRecord.
	budgetsField = "budgets"
	// epochField holds a random text. A different text shows that the store has lost all its data.
	epochField = "epoch"
)

// limitField is daily_limit or monthly_limit, and for a team's budget is followed by a colon and the team.
func limitField(id protocol.BudgetID) string {
	return strings.TrimSuffix(string(id.Period)+"_limit:"+id.Team, ":")
}

func parseLimitField(field string) (_ protocol.BudgetID, isLimit bool) {
	name, team, _ := strings.Cut(field, ":")
	period, isLimit := strings.CutSuffix(name, "_limit")
	return protocol.BudgetID{Team: team, Period: protocol.Period(period)}, isLimit
}

// BudgetsQuery reads the budgets that are in force. DecodeBudgets takes the answer.
var BudgetsQuery = engine.Hash{Key: txn.FleetKey}

// DecodeBudgets gives the budgets without their spend.
func DecodeBudgets(answer engine.Answer) protocol.Budgets {
	return decodeBudgetState(txn.FieldsOf(answer), time.Time{}).inForce()
}

// Budgets reads the budgets that are in force, with their spend.
func Budgets(ctx context.Context, db *txn.DB) (protocol.Budgets, error) {
	state, err := readBudgets(ctx, db)
	budgets := state.inForce()
	if err != nil || len(budgets) == 0 {
		return budgets, err
	}
	ids := slices.Collect(maps.Keys(budgets))
	all := make([]Account, len(ids))
	for i, id := range ids {
		all[i] = OfBudget(id, state.at)
	}
	reading, err := db.Read(ctx, Queries(all...)...)
	if err != nil {
		return nil, err
	}
	for i, balance := range Balances(reading.Answers, all...) {
		budgets[ids[i]].Spent, budgets[ids[i]].Held = balance.Spent, balance.Held
	}
	return budgets, nil
}

// budgetSource says where a limit came from.
type budgetSource struct {
	By string `json:"by,omitempty"`
	// Since is when the dispatcher with that setting started.
	Since time.Time `json:"since,omitzero"`
}

// String also covers a limit that was stored without a source.
func (s budgetSource) String() string { return cmp.Or(s.By, "the settings of an earlier start") }

// byBudget is keyed by limitField.
type byBudget[Value any] map[string]Value

// budgetRecord is what the dispatchers share in order to agree on the budgets.
type budgetRecord struct {
	// Dispatchers holds the running dispatchers that have a budget setting, by a random id.
	Dispatchers map[string]budgetLease `json:"dispatchers,omitempty"`
	Sources     byBudget[budgetSource] `json:"sources"`
}

// budgetLease is one dispatcher's settings, and how long they count.
type budgetLease struct {
	Settings byBudget[protocol.BudgetSetting] `json:"settings"`
	Started  time.Time                        `json:"started"`
	Until    time.Time                        `json:"until"`
}

// budgetState is all that is stored about the budgets, at one time.
type budgetState struct {
	budgetRecord
	limits byBudget[protocol.Money]
	// epoch is random, and differs once the store has lost its data.
	epoch  string
	at     time.Time
	stored *txn.Fields
}

func readBudgets(ctx context.Context, db *txn.DB) (*budgetState, error) {
	f, now, err := db.Hash(ctx, BudgetsQuery.Key)
	return decodeBudgetState(f, now), err
}

func decodeBudgetState(f *txn.Fields, now time.Time) *budgetState {
	// A damaged record reads as empty, and the dispatchers write it anew.
	state := &budgetState{
		budgetRecord: txn.Decode[budgetRecord](f, budgetsField), limits: byBudget[protocol.Money]{}, epoch: f.Text(epochField), at: now.UTC(), stored: f,
	}
	for field := range f.Values {
		if _, isLimit := parseLimitField(field); isLimit {
			state.limits[field] = f.Money(field)
		}
	}
	if state.Dispatchers == nil {
		state.Dispatchers = map[string]budgetLease{}
	}
	if state.Sources == nil {
		state.Sources = byBudget[budgetSource]{}
	}
	return state
}

func (b *budgetState) inForce() protocol.Budgets {
	budgets := protocol.Budgets{}
	for field, limit := range b.limits {
		id, _ := parseLimitField(field)
		budgets[id] = &protocol.BudgetInForce{Limit: limit, SetBy: b.Sources[field].String()}
	}
	return budgets
}
