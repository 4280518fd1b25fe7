package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// fleetBudget describes the daily or the monthly budget.
type fleetBudget struct {
	name, setting, limitField string
	cause                     protocol.PauseCause
	// end gives the time at which the present day or month is over.
	end func(now time.Time) time.Time
}

// The positions in fleetBudgets, and in every array that has an entry for each budget.
const (
	perDay = iota
	perMonth
	budgetCount
)

var fleetBudgets = [budgetCount]fleetBudget{
	perDay: {"daily", "budget.daily_usd", dailyLimitField, protocol.PauseDailyBudget, func(now time.Time) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, time.UTC)
	}},
	perMonth: {"monthly", "budget.monthly_usd", monthlyLimitField, protocol.PauseMonthlyBudget, func(now time.Time) time.Time {
		return time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}},
}

// budgetSource says where a limit came from.
type budgetSource struct {
	By string `json:"by,omitempty"`
	// Since is when that dispatcher started.
	Since time.Time `json:"since,omitzero"`
}

// String also covers a limit that was stored without a source.
func (s budgetSource) String() string { return cmp.Or(s.By, "the settings of an earlier start") }

// Budgets reads the budgets that are in force.
func (s *Store) Budgets(ctx context.Context) (protocol.FleetBudgets, error) {
	state, err := s.readBudgets(ctx)
	if err != nil {
		return protocol.FleetBudgets{}, err
	}
	day, month := periodAccounts(state.at)
	reading, err := s.read(ctx, engine.Hash{Key: day.Key, Fields: day.counters()}, engine.Hash{Key: month.Key, Fields: month.counters()})
	if err != nil {
		return protocol.FleetBudgets{}, err
	}
	budgets := state.inForce()
	for i, budget := range []*protocol.FleetBudget{perDay: budgets.Daily, perMonth: budgets.Monthly} {
		if budget != nil {
			budget.Spent = fieldsOf(reading.Answers[i]).money(spentCounter)
		}
	}
	return budgets, nil
}

// explainBudget adds to a pause at the daily or monthly budget where that came from, and how the work goes on.
// It leaves any other pause as it is.
func (l *Lease) explainBudget(ctx context.Context, pause protocol.Pause, now time.Time) (protocol.Pause, error) {
	i := slices.IndexFunc(fleetBudgets[:], func(b fleetBudget) bool { return b.cause == pause.Cause })
	if i < 0 {
		return pause, nil
	}
	state, err := l.store.readBudgets(ctx)
	budget := fleetBudgets[i]
	pause.Reason += fmt.Sprintf(
		" That budget comes from %s. To change it, set %s to another amount or to none, and restart any server that has the old one.",
		state.Sources[i], budget.setting)
	if l.Run.Trigger.Unattended() {
		pause.ResumesAt = budget.end(now)
		pause.Reason += fmt.Sprintf(" A trigger started this work, so it goes on by itself at %s UTC.", pause.ResumesAt.Format("2006-01-02 15:04"))
	}
	return pause, err
}

// ResumeTriggered resumes the work that a trigger started and that a budget paused in an earlier day or month.
func (s *Store) ResumeTriggered(ctx context.Context) (resumed []string, _ error) {
	owners, err := s.ActiveWork(ctx)
	if err != nil {
		return nil, err
	}
	for _, owner := range owners {
		if owner.Pause == nil || !owner.Pause.DueToResume(owner.Now) {
			continue
		}
		work, _, err := s.readHash(ctx, workKey(owner.ID), recordField)
		if err != nil {
			return resumed, err
		}
		if !decode[protocol.Origin](work, recordField).Trigger.Unattended() {
			continue
		}
		// A conflict means that a person or another dispatcher was first.
		if err := s.Resume(ctx, owner, owner.Cap); err == nil {
			resumed = append(resumed, owner.ID)
		} else if !errors.Is(err, ErrConflict) {
			return resumed, err
		}
	}
	return resumed, nil
}
