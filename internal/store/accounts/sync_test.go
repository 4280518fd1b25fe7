package accounts_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
)

// budgetFleet is a store in virtual time, whose data can be lost.
type budgetFleet struct {
	*testing.T
	backend *struct{ engine.Engine }
	store   *store.Store
	// budget is the one that keeper sets and expect checks.
	budget protocol.BudgetID
}

// withBudgetFleet runs a test on the fleet's daily budget, and again on a team's.
func withBudgetFleet(t *testing.T, test func(budgetFleet)) {
	t.Helper()
	for _, team := range []string{"", "shop"} {
		synctest.Test(t, func(t *testing.T) {
			f := budgetFleet{T: t, backend: &struct{ engine.Engine }{memory.New()}, budget: protocol.BudgetID{Team: team, Period: protocol.Daily}}
			var err error
			f.store, err = store.Open(t.Context(), f.backend)
			f.must(err)
			test(f)
		})
	}
}

func (f budgetFleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// keeper has a daily budget as a user would write it.
func (f budgetFleet) keeper(daily string) *accounts.BudgetSync {
	setting := protocol.BudgetSetting{Lift: daily == "none", Source: "the flag " + daily}
	if amount, err := protocol.ParseMoney(daily); err == nil {
		setting.Limit = &amount
	}
	if !setting.Lift && setting.Limit == nil {
		return accounts.NewBudgetSync(f.store.DB, nil)
	}
	return accounts.NewBudgetSync(f.store.DB, protocol.BudgetSettings{f.budget: setting})
}

func (f budgetFleet) start(daily string) *accounts.BudgetSync {
	keeper := f.keeper(daily)
	f.run(time.Second, keeper)
	return keeper
}

func (f budgetFleet) run(length time.Duration, keepers ...*accounts.BudgetSync) {
	for range length / accounts.SyncGap {
		time.Sleep(accounts.SyncGap)
		for _, keeper := range keepers {
			_, err := keeper.Sync(f.Context())
			f.must(err)
		}
	}
}

func (f budgetFleet) stop(keeper *accounts.BudgetSync) {
	_, err := keeper.Withdraw(f.Context())
	f.must(err)
}

func (f budgetFleet) expect(want string) {
	f.Helper()
	budgets, err := accounts.Budgets(f.Context(), f.store.DB)
	f.must(err)
	got := "none"
	if budgets[f.budget] != nil {
		got = budgets[f.budget].Limit.Decimal()
	}
	if got != want || want != "none" && budgets[f.budget].SetBy != "the flag "+want {
		f.Fatalf("the %s is %+v, want %s", f.budget.Name(), budgets[f.budget], want)
	}
}

func TestTheLowestRunningBudgetCountsAndTheLastStays(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		low, high, silent := f.start("2"), f.start("7"), f.start("")
		f.run(time.Minute, low, high, silent)
		f.expect("2")
		f.stop(low)
		f.expect("7")
		f.stop(high)
		f.run(time.Minute, silent)
		f.stop(silent)
		f.start("")
		f.expect("7")
	})
}

func TestACrashedDispatcherCountsOnlyForAWhile(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		f.start("2")
		again := f.start("7")
		f.expect("2")
		f.run(10*time.Second, again)
		f.expect("7")
	})
}

func TestASoleDispatcherChangesTheBudgetAtOnceAfterACrash(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		for _, step := range [][2]string{{"2", "2"}, {"", "2"}, {"7", "7"}, {"none", "none"}, {"", "none"}} {
			keeper := f.keeper(step[0])
			keeper.Alone()
			f.run(time.Second, keeper)
			f.expect(step[1])
		}
	})
}

func TestNoneLiftsOnlyAnEarlierBudgetOfAStoppedDispatcher(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		earlier, lifter := f.start("2"), f.start("none")
		f.run(time.Minute, earlier, lifter)
		f.expect("2")
		f.stop(earlier)
		f.expect("none")
		f.stop(f.start("3"))
		f.run(time.Minute, lifter)
		f.expect("3")
	})
}

func TestAnOutageRaisesNoBudget(t *testing.T) {
	for name, lose := range map[string]bool{"with the data kept": false, "with the data lost": true} {
		t.Run(name, func(t *testing.T) {
			withBudgetFleet(t, func(f budgetFleet) {
				f.start("2")
				high := f.start("7")
				if time.Sleep(time.Hour); lose {
					f.backend.Engine = memory.New()
				}
				f.run(5*time.Second, high)
				f.expect("2")
			})
		})
	}
}

func TestNoWorkEntersAStoreThatLostItsBudget(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		f.stop(f.start("2"))
		submission := store.Submission{Snapshot: &protocol.Snapshot{}, Budgets: f.start("")}
		f.backend.Engine = memory.New()
		f.must(f.store.CreateRun(f.Context(), protocol.Run{ID: protocol.NewRunID()}, submission, "", nil))
		f.expect("2")

		load, err := f.store.LoadBatch(f.Context(), protocol.Batch{ID: protocol.NewBatchID()}, submission)
		f.must(err)
		f.backend.Engine = memory.New()
		if err := load.Start(f.Context(), store.Loaded{}); err == nil || !strings.Contains(err.Error(), "submit it again") {
			f.Errorf("a batch whose store was emptied while it loaded: %v", err)
		}
	})
}

func TestANewcomerToAnEmptiedStoreWaitsForItsBudget(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		running := f.start("2")
		f.backend.Engine = memory.New()
		go f.run(accounts.SyncGap, running)
		f.must(f.keeper("").AwaitOthers(f.Context()))
		f.expect("2")
	})
}

func TestABudgetStoredWithoutASourceStays(t *testing.T) {
	withBudgetFleet(t, func(f budgetFleet) {
		_, err := f.backend.Commit(f.Context(), engine.Txn{ID: "old", Writes: []engine.Write{
			engine.Set{Key: "fleet", Field: "monthly_limit", Value: "4000000000"},
		}})
		f.must(err)
		f.start("none")
		budgets, err := accounts.Budgets(f.Context(), f.store.DB)
		if err != nil || budgets[protocol.MonthlyBudget] == nil || budgets[protocol.MonthlyBudget].Limit != 4*protocol.Dollar || budgets[protocol.MonthlyBudget].SetBy == "" {
			f.Errorf("got %+v, %v", budgets[protocol.MonthlyBudget], err)
		}
	})
}
