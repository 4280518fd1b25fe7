package store_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
)

// skewed is an engine whose clock is ahead by lead.
type skewed struct {
	engine.Engine
	lead time.Duration
}

func (s *skewed) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	reading, err := s.Engine.Read(ctx, queries...)
	reading.Now = reading.Now.Add(s.lead)
	return reading, err
}

// aYearAhead sets the store's clock ahead until the function that it returns is called.
func (f fixture) aYearAhead() (setBack func()) {
	clock := &skewed{Engine: f.store.DB.Engine, lead: 365 * 24 * time.Hour}
	f.store.DB.Engine = clock
	return func() { clock.lead = 0 }
}

func TestSettingTheClockBackDoesNotReopenABudget(t *testing.T) {
	for _, id := range protocol.BudgetsOn("shop") {
		withStore(t, func(f fixture) {
			setBack := f.aYearAhead()
			_, err := accounts.NewBudgetSync(f.store.DB, protocol.BudgetSettings{id: {Limit: new(25 * cent)}}).Sync(f.Context())
			f.must(err)
			claim := func() *store.Lease {
				run := protocol.Run{ID: protocol.NewRunID()}
				run.Team = "shop"
				return f.claim(f.startRun(run, protocol.Dollar))
			}
			for range 2 {
				lease := claim()
				f.must(f.reserve(lease, protocol.RateLimits{}))
				f.must(f.settle(lease, 10))
				setBack()
			}
			if limit, ok := errors.AsType[*store.LimitError](f.reserve(claim(), protocol.RateLimits{})); !ok || limit.Periodic != id || limit.Balance.Spent != 20*cent {
				f.Errorf("the third call got %v, want the %s to stop it with 20 cents spent", limit, id.Name())
			}
		})
	}
}

func TestLeasesAndRateLimitsOutliveAClockThatIsSetBack(t *testing.T) {
	withStore(t, func(f fixture) {
		setBack, limits := f.aYearAhead(), protocol.RateLimits{RequestsPerMinute: 60, TokensPerMinute: 1500}
		alive, dead := f.claim(f.startSingleRun()), f.claim(f.startSingleRun())
		f.must(f.reserve(dead, limits))
		setBack()

		var queued []string
		for range 3 {
			queued = append(queued, f.sweep()...)
			f.must(alive.Renew(f.Context()))
			time.Sleep(3 * time.Second)
		}
		if len(queued) != 1 || queued[0] != dead.Run.ID {
			f.Fatalf("the sweeper queued %v, want only the job whose lease was not renewed", queued)
		}
		f.must(f.reserve(alive, limits))
	})
}

func TestTheDeadAreForgottenAfterAClockIsSetBack(t *testing.T) {
	withStore(t, func(f fixture) {
		dispatcher := func(setting protocol.BudgetSetting) *accounts.BudgetSync {
			return accounts.NewBudgetSync(f.store.DB, protocol.BudgetSettings{protocol.DailyBudget: setting})
		}
		setBack := f.aYearAhead()
		f.must(registry.Announce(f.Context(), f.store.DB, "dead", protocol.WorkerInfo{}, 0, time.Minute))
		budgets, err := dispatcher(protocol.BudgetSetting{Limit: new(cent)}).Sync(f.Context())
		f.must(err)
		setBack()

		lifting := dispatcher(protocol.BudgetSetting{Lift: true})
		for second := range 15 {
			if second == 5 && budgets[protocol.DailyBudget] == nil {
				f.Fatal("the budget was lifted before its dispatcher could renew it")
			}
			budgets, err = lifting.Sync(f.Context())
			f.must(err)
			time.Sleep(time.Second)
		}
		workers, err := registry.ReadWorkers(f.Context(), f.store.DB)
		f.must(err)
		if len(workers) > 0 || budgets[protocol.DailyBudget] != nil {
			f.Errorf("the workers are %v and the budget is %+v, want none of either", workers, budgets[protocol.DailyBudget])
		}
	})
}

func TestAPauseForADayEndsOnceTheClockIsSetBack(t *testing.T) {
	now := time.Now()
	for left, want := range map[time.Duration]bool{0: true, 23 * time.Hour: false, 26 * time.Hour: true} {
		if got := (protocol.Pause{Cause: protocol.PauseDailyBudget, ResumesAt: now.Add(left)}).DueToResume(now); got != want {
			t.Errorf("with %s left, the pause is due: %t", left, got)
		}
	}
}
