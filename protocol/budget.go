package protocol

import "time"

// BudgetSetting is one dispatcher's setting for the fleet's daily or monthly budget. The zero value is an absent setting.
type BudgetSetting struct {
	// Limit is nil unless the setting is an amount.
	Limit *Money `json:"limit_usd,omitempty"`
	// Lift is set by the value "none", which removes the budget.
	Lift bool `json:"lift,omitempty"`
	// Source names the flag, variable or file that holds the setting.
	Source string `json:"source,omitempty"`
}

// Given reports whether the setting has a value.
func (s BudgetSetting) Given() bool { return s.Limit != nil || s.Lift }

// FleetBudget is a daily or monthly budget that is in force.
type FleetBudget struct {
	Limit Money `json:"limit_usd"`
	// Spent is the spend of the present UTC day or month.
	Spent Money `json:"spent_usd"`
	// SetBy names the setting and the process that the limit came from.
	SetBy string `json:"set_by"`
}

// FleetBudgets are the budgets on all work. Each is nil if there is none.
type FleetBudgets struct {
	Daily   *FleetBudget `json:"daily,omitempty"`
	Monthly *FleetBudget `json:"monthly,omitempty"`
}

// DueToResume reports whether triggered work may resume at now, because its budget's day or month is over. A pause
// that was stored without ResumesAt is due at once; if the work pauses again, the new pause has the field.
func (p Pause) DueToResume(now time.Time) bool {
	return (p.Cause == PauseDailyBudget || p.Cause == PauseMonthlyBudget) && !now.Before(p.ResumesAt)
}
