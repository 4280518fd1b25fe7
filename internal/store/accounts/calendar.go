package accounts

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// dayField, in the fleet's hash, is the Day of the latest reservation.
const dayField = "day"

// DayQuery reads the day of the latest reservation. OnDay takes the answer.
var DayQuery = engine.Hash{Key: txn.FleetKey, Fields: []string{dayField}}

// OnDay reports whether the latest reservation was on the day of a time. If it was not, call TurnDay before reserving.
func OnDay(answer engine.Answer, now time.Time) bool { return answer.Fields[dayField] == Day(now) }

// TurnDay makes the present day that of the latest reservation. If the clock has been set back, the day and the month
// that it left were really the present ones, so what they spent and held is also counted against the present budgets.
func TurnDay(ctx context.Context, db *txn.DB) error {
	state, err := readBudgets(ctx, db)
	if err != nil {
		return err
	}
	c, latest := txn.NewChange(state.at), state.stored.Text(dayField)
	c.Expect(txn.FleetKey, dayField, latest)
	c.Set(txn.FleetKey, dayField, Day(state.at))
	if left, err := time.Parse(time.DateOnly, latest); err == nil && left.After(state.at) {
		budgets := state.inForce()
		budgets[protocol.DailyBudget], budgets[protocol.MonthlyBudget] = nil, nil
		for id := range budgets {
			from, to := OfBudget(id, left), OfBudget(id, state.at)
			if from.Key == to.Key {
				continue
			}
			counted, _, err := db.Hash(ctx, from.Key, from.counters()...)
			if err != nil {
				return err
			}
			to.Settle(c, 0, counted.Money(SpentCounter)+counted.Money(heldCounter))
		}
	}
	return db.Commit(ctx, c)
}
