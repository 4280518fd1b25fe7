package ledger

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func (n totalNames) team() string { return n[5] }

// callID is the same for a hold and for the call that settles it.
type callID struct {
	run, step string
	at        int64
}

func idOf(call protocol.Call) callID { return callID{call.Run, call.Step, call.At.UnixNano()} }

// Keep gives a restored store the spend of the store that it replaces. It passes the calls that the restored ledger lacks
// to charge, a page at a time. unsettled are the calls that still have holds in the replaced store.
func Keep(ctx context.Context, db, replaced *txn.DB, unsettled []protocol.Call, charge func([]protocol.Call) error) error {
	days, err := listDays(ctx, replaced, daysKey, "", "")
	if err != nil {
		return err
	}
	open := map[string][]protocol.Call{}
	for _, call := range unsettled {
		day := accounts.Day(call.At)
		open[day], days = append(open[day], call), append(days, day)
	}
	days = slices.Compact(slices.Sorted(slices.Values(days)))
	// The latest days matter most to the budgets, so they go first, in case the replaced store turns out to be damaged.
	for _, day := range slices.Backward(days) {
		if err := keepCalls(ctx, db, replaced, day, open[day], charge); err != nil {
			return err
		}
		if err := keepTotals(ctx, db, replaced, day); err != nil {
			return err
		}
	}
	return nil
}

func keepCalls(ctx context.Context, db, replaced *txn.DB, day string, unsettled []protocol.Call, charge func([]protocol.Call) error) error {
	own, _, err := db.Hash(ctx, totalsKey(day))
	if err != nil {
		return err
	}
	later, _, err := replaced.Hash(ctx, totalsKey(day))
	if err != nil || len(unsettled) == 0 && maps.Equal(own.Values, later.Values) {
		return err
	}
	known := map[callID]int{}
	err = eachPage(ctx, db, day, func(calls []protocol.Call) error {
		for _, call := range calls {
			known[idOf(call)]++
		}
		return nil
	})
	chargeNew := func(calls []protocol.Call) error {
		return charge(slices.DeleteFunc(calls, func(call protocol.Call) bool {
			known[idOf(call)]--
			return known[idOf(call)] >= 0
		}))
	}
	if err != nil {
		return err
	}
	if err := eachPage(ctx, replaced, day, chargeNew); err != nil {
		return err
	}
	return chargeNew(unsettled)
}

func eachPage(ctx context.Context, db *txn.DB, day string, use func([]protocol.Call) error) error {
	const page = 500
	for start := 0; ; start += page {
		reading, err := db.Read(ctx, engine.List{Key: callsKey(day), Start: start, Stop: start + page - 1})
		if err != nil || len(reading.Answers[0].Items) == 0 {
			return err
		}
		calls, err := txn.DecodeList[protocol.Call](reading.Answers[0].Items)
		if err != nil {
			return err
		}
		if err := use(calls); err != nil {
			return err
		}
	}
}

// keepTotals raises a day's totals to those of the replaced store, where retention may have left them without their calls.
func keepTotals(ctx context.Context, db, replaced *txn.DB, day string) error {
	own, _, err := db.Hash(ctx, totalsKey(day))
	if err != nil {
		return err
	}
	later, _, err := replaced.Hash(ctx, totalsKey(day))
	if err != nil {
		return err
	}
	midnight, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return err
	}
	c := txn.NewChange(midnight)
	for name := range later.Values {
		lacking := max(later.Int(name)-own.Int(name), 0)
		c.Count(totalsKey(day), name, lacking)
		var names totalNames
		if prefix, found := strings.CutSuffix(name, costCounter); lacking > 0 && found && json.Unmarshal([]byte(prefix), &names) == nil {
			for _, id := range protocol.BudgetsOn(names.team()) {
				accounts.OfBudget(id, midnight).Settle(c, 0, protocol.Money(lacking))
			}
		}
	}
	if len(c.Writes) == 0 {
		return nil
	}
	c.Index(daysKey, day, midnight)
	return db.Commit(ctx, c)
}
