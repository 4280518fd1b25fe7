package protocol

import (
	"maps"
	"time"
)

// Period is the UTC day or month that a budget is for.
type Period string

// The periods.
const (
	Daily   Period = "daily"
	Monthly Period = "monthly"
)

// BudgetID names the daily or monthly budget of a team, or with no Team that of the whole fleet.
type BudgetID struct {
	Team   string
	Period Period
}

// The fleet's budgets.
var (
	DailyBudget   = BudgetID{Period: Daily}
	MonthlyBudget = BudgetID{Period: Monthly}
)

// BudgetsOn lists the budgets that a team's calls count against: its own if it is not empty, and then the fleet's.
func BudgetsOn(team string) []BudgetID {
	if team == "" {
		return []BudgetID{DailyBudget, MonthlyBudget}
	}
	return []BudgetID{{team, Daily}, {team, Monthly}, DailyBudget, MonthlyBudget}
}

// Name is the budget's name in messages, without an article.
func (b BudgetID) Name() string {
	if b.Team == "" {
		return string(b.Period) + " budget"
	}
	return string(b.Period) + " budget of team " + b.Team
}

// Setting is the budget's key in agentfleet.yaml.
func (b BudgetID) Setting() string {
	if b.Team == "" {
		return "budget." + string(b.Period) + "_usd"
	}
	return "budget.teams." + b.Team + "." + string(b.Period) + "_usd"
}

// Cause is that of a pause at the budget.
func (b BudgetID) Cause() PauseCause {
	if b.Period == Daily {
		return PauseDailyBudget
	}
	return PauseMonthlyBudget
}

// BudgetSettings are the budget settings that one dispatcher was given.
type BudgetSettings map[BudgetID]BudgetSetting

// BudgetSetting is one dispatcher's setting for a budget.
type BudgetSetting struct {
	// Limit is nil unless the setting is an amount.
	Limit *Money `json:"limit_usd,omitempty"`
	// Lift is set by the value "none", which removes the budget.
	Lift bool `json:"lift,omitempty"`
	// Source names the flag, variable or file that holds the setting.
	Source string `json:"source,omitempty"`
}

// Over returns the budgets as they would be if a dispatcher with these settings ran alone.
func (s BudgetSettings) Over(stored Budgets) Budgets {
	budgets := Budgets{}
	maps.Copy(budgets, stored)
	for id, setting := range s {
		if delete(budgets, id); setting.Limit != nil {
			budgets[id] = &BudgetInForce{Limit: *setting.Limit, SetBy: setting.Source}
		}
	}
	return budgets
}

// BudgetInForce is a daily or monthly budget as the fleet applies it.
type BudgetInForce struct {
	Limit Money `json:"limit_usd"`
	// Spent is the spend of the present UTC day or month.
	Spent Money `json:"spent_usd"`
	// Held is reserved for calls that are not settled yet.
	Held Money `json:"held_usd,omitempty"`
	// SetBy names the setting and the process that the limit came from.
	SetBy string `json:"set_by"`
}

// Budgets are all the budgets that are in force.
type Budgets map[BudgetID]*BudgetInForce

// Of gives a team's own budgets, or for the empty team the fleet's.
func (b Budgets) Of(team string) PeriodBudgets {
	return PeriodBudgets{Daily: b[BudgetID{team, Daily}], Monthly: b[BudgetID{team, Monthly}]}
}

// BoundDaily reports whether a daily budget limits a team's work.
func (b Budgets) BoundDaily(team string) bool {
	return b.Of(team).Daily != nil || b[DailyBudget] != nil
}

// PeriodBudgets are the budgets of one team or of the fleet. Each is nil if there is none.
type PeriodBudgets struct {
	Daily   *BudgetInForce `json:"daily,omitempty"`
	Monthly *BudgetInForce `json:"monthly,omitempty"`
}

// DueToResume reports whether triggered work may resume at now, because its budget's day or month is over. A pause
// that was stored without ResumesAt is due at once; if the work pauses again, the new pause has the field. So is
// a pause that has more than a whole period left, since the clock has then been set back.
func (p Pause) DueToResume(now time.Time) bool {
	days, periodic := map[PauseCause]int{PauseDailyBudget: 1, PauseMonthlyBudget: 31}[p.Cause]
	return periodic && (!now.Before(p.ResumesAt) || p.ResumesAt.After(now.AddDate(0, 0, days)))
}
