package accounts_test

import (
	"sync"
	"testing"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// oneAccount is a store with one account.
type oneAccount struct {
	*testing.T
	db      *txn.DB
	account accounts.Account
}

func newAccount(t *testing.T, account accounts.Account) oneAccount {
	return oneAccount{T: t, db: &txn.DB{Engine: memory.New()}, account: account}
}

// commit reports whether the change was applied.
func (a oneAccount) commit(build func(*txn.Change)) bool {
	c := txn.NewChange(time.Time{})
	build(c)
	err := a.db.Commit(a.Context(), c)
	if txn.IgnoreConflict(err) != nil {
		a.Error(err)
	}
	return err == nil
}

func (a oneAccount) setLimit(limit protocol.Money) {
	a.commit(func(c *txn.Change) { c.SetInt(a.account.LimitKey, a.account.LimitField, int64(limit)) })
}

func (a oneAccount) hold(limit, amount protocol.Money) bool {
	return a.commit(func(c *txn.Change) { a.account.Hold(c, limit, amount) })
}

func (a oneAccount) expect(want budget.Balance) {
	a.Helper()
	reading, err := a.db.Read(a.Context(), accounts.Queries(a.account)...)
	if err != nil {
		a.Fatal(err)
	}
	if got := accounts.Balances(reading.Answers, a.account)[0]; got != want {
		a.Errorf("the balance is %+v, want %+v", got, want)
	}
}

func TestConcurrentHoldsFillACapAndNeverPassIt(t *testing.T) {
	a := newAccount(t, accounts.Cap("work"))
	a.setLimit(100)
	var callers sync.WaitGroup
	for range 30 {
		callers.Go(func() { a.hold(100, 10) })
	}
	callers.Wait()
	a.expect(budget.Balance{Limit: 100, Held: 100})
}

func TestSettlingFreesWhatTheCallDidNotCost(t *testing.T) {
	a := newAccount(t, accounts.Account{Key: "work", Prefix: "step:", Limit: 100})
	a.hold(100, 80)
	a.commit(func(c *txn.Change) { a.account.Settle(c, 80, 30) })
	if a.hold(100, 71) || !a.hold(100, 70) {
		t.Error("want room for exactly 70")
	}
	a.expect(budget.Balance{Limit: 100, Spent: 30, Held: 70, Flexible: true})
}

func TestAHoldFailsIfItsLimitHasChangedSinceItWasRead(t *testing.T) {
	daily := accounts.OfBudget(protocol.DailyBudget, time.Now())
	a := newAccount(t, daily)
	a.hold(accounts.Unlimited, 10)
	a.expect(budget.Balance{Limit: accounts.Unlimited, Held: 10})
	a.setLimit(50)
	if a.hold(accounts.Unlimited, 10) || a.hold(100, 10) || !a.hold(50, 10) {
		t.Error("want only the hold that read the present limit")
	}
}

func TestPeriodsFollowUTC(t *testing.T) {
	at := time.Date(2026, 11, 30, 23, 0, 0, 0, time.FixedZone("", -2*60*60))
	daily, monthly := accounts.OfBudget(protocol.DailyBudget, at), accounts.OfBudget(protocol.MonthlyBudget, at)
	if daily.Key != "period:2026-12-01" || monthly.Key != "period:2026-12" {
		t.Errorf("the accounts are %s and %s", daily.Key, monthly.Key)
	}
}
