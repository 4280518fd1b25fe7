package accounts

import (
	"context"
	"maps"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
)

// KeepBudgets puts the budgets of a store that is being replaced in force in the restored one.
func KeepBudgets(ctx context.Context, db, replaced *txn.DB) error {
	later, err := readBudgets(ctx, replaced)
	if err != nil {
		return err
	}
	state, err := readBudgets(ctx, db)
	if err != nil {
		return err
	}
	maps.Copy(state.limits, later.limits)
	maps.Copy(state.Sources, later.Sources)
	// The two stores count as one from now on, even if the backup is from before the first work.
	if state.epoch == "" {
		state.epoch = later.epoch
	}
	return saveBudgets(ctx, db, state)
}

// KeepSpent raises the present spend of each budget in force to that of a store that is being replaced. It can be above
// the ledger's, after TurnDay.
func KeepSpent(ctx context.Context, db, replaced *txn.DB) error {
	budgets, err := Budgets(ctx, replaced)
	if err != nil {
		return err
	}
	c, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	for id, budget := range budgets {
		c.Write(engine.Raise{Key: OfBudget(id, c.Now).Key, Field: SpentCounter, To: int64(budget.Spent)})
	}
	return db.Commit(ctx, c)
}

// SameOrigin reports whether a backup may be an earlier state of a store. It is false for a store that was begun afresh.
func SameOrigin(ctx context.Context, backup, store *txn.DB) (bool, error) {
	earlier, err := readBudgets(ctx, backup)
	if err != nil {
		return false, err
	}
	later, err := readBudgets(ctx, store)
	return earlier.epoch == "" || earlier.epoch == later.epoch, err
}
