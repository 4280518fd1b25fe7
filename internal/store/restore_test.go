package store_test

import (
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/ledger"
	"agentfleet/protocol"
)

func TestARestoredStoreKeepsTheSpendOfTheOneThatItReplaces(t *testing.T) {
	withStore(t, func(replaced fixture) {
		s, err := store.Open(replaced.Context(), memory.New())
		replaced.must(err)
		f, run := fixture{replaced.T, s}, protocol.Run{ID: protocol.NewRunID()}
		run.Team = "shop"
		spend := func(lease *store.Lease, cents int64) {
			f.must(f.reserve(lease, protocol.RateLimits{}))
			f.must(f.settle(lease, cents))
		}
		// Retention leaves only the totals of this call.
		spend(replaced.claim(replaced.startSingleRun()), 7)
		time.Sleep(72 * time.Hour)
		_, err = ledger.Expire(f.Context(), replaced.store.DB, time.Hour, 10)
		f.must(err)
		// Both stores have the run's first call. Only the replaced one has the second, and the hold of a third.
		spend(f.claim(f.startRun(run, protocol.Dollar)), 1)
		lease := replaced.claim(replaced.startRun(run, protocol.Dollar))
		spend(lease, 1)
		time.Sleep(time.Second)
		spend(lease, 2)
		time.Sleep(time.Second)
		f.must(f.reserve(lease, protocol.RateLimits{}))

		for _, want := range []protocol.Money{12 * cent, 0} {
			if kept, err := s.KeepSpend(f.Context(), replaced.store.DB); err != nil || kept != want {
				f.Errorf("kept %s, want %s: %v", kept, want, err)
			}
		}
		f.wantMoney(f.run(run.ID).Work, 13*cent, 0)
		for _, id := range protocol.BudgetsOn("shop") {
			account, want := accounts.OfBudget(id, time.Now()), 13*cent
			if id == protocol.MonthlyBudget {
				want += 7 * cent
			}
			reading, err := s.DB.Read(f.Context(), accounts.Queries(account)...)
			if f.must(err); accounts.Balances(reading.Answers, account)[0].Spent != want {
				f.Errorf("the %s has %+v, want %s spent", id.Name(), accounts.Balances(reading.Answers, account), want)
			}
		}
		if totals, err := ledger.Totals(f.Context(), s.DB, "", ""); err != nil || len(totals) != 2 || totals[0].Cost != 7*cent || totals[1].Cost != 13*cent {
			f.Errorf("the totals are %+v: %v", totals, err)
		}
	})
}
