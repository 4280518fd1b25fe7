package dispatcher

import (
	"context"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/protocol"
)

// withdrawLimit keeps an unavailable store from delaying a shutdown. The dispatcher's budget lease then expires by itself.
const withdrawLimit = time.Second

// Join is Recover's counterpart for a store that other dispatchers may share. Call it before Start.
func (d *Dispatcher) Join(ctx context.Context) error { return d.budgets.AwaitOthers(ctx) }

// Budgets returns this dispatcher's budget settings, which a submission puts in force.
func (d *Dispatcher) Budgets() *accounts.BudgetSync { return d.budgets }

// startBudgets puts this dispatcher's settings in force, and logs where the fleet keeps a different budget.
func (d *Dispatcher) startBudgets(ctx context.Context) (err error) {
	if d.logged, err = accounts.Budgets(ctx, d.store.DB); err != nil {
		return err
	}
	if _, err := d.syncBudgets(ctx); err != nil {
		return err
	}
	for id, inForce := range d.logged {
		d.logDifference(id, inForce)
	}
	return nil
}

func (d *Dispatcher) logDifference(id protocol.BudgetID, fleet *protocol.BudgetInForce) {
	switch own, given := d.config.Budgets[id]; {
	case !given:
		d.config.Log.Info("the fleet's budget stays in force, since only the value none lifts it",
			"setting", id.Setting(), "limit", fleet.Limit.String(), "set_by", fleet.SetBy)
	case own.Lift || *own.Limit != fleet.Limit:
		d.config.Log.Warn("another dispatcher has a lower budget, which counts for as long as that one runs",
			"setting", id.Setting(), "limit", fleet.Limit.String(), "set_by", fleet.SetBy)
	}
}

func (d *Dispatcher) syncBudgets(ctx context.Context) (time.Duration, error) {
	budgets, err := d.budgets.Sync(ctx)
	if err == nil {
		d.logChanges(budgets)
	}
	return accounts.SyncGap, err
}

func (d *Dispatcher) withdrawBudgets(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawLimit)
	defer cancel()
	if budgets, err := d.budgets.Withdraw(ctx); err == nil {
		d.logChanges(budgets)
	}
}

// logChanges reports a change on every dispatcher, whichever of them made it.
func (d *Dispatcher) logChanges(now protocol.Budgets) {
	for id, was := range d.logged {
		if now[id] == nil {
			d.config.Log.Warn("the "+id.Name()+" is lifted, since it was set to none", "was", was.Limit.String())
		}
	}
	for id, is := range now {
		if was := d.logged[id]; was == nil || was.Limit != is.Limit {
			d.config.Log.Info("the "+id.Name()+" is set", "limit", is.Limit.String(), "set_by", is.SetBy)
		}
	}
	d.logged = now
}
