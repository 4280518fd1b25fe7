package budget

import (
	"fmt"
	"time"

	"agentfleet/protocol"
)

// Limit is one of the limits on a call's cost. Either Budget or Cause is set: a call that exceeds a step's or a
// pipeline's Budget fails its step, and a call that exceeds any other limit pauses its work with that Cause.
type Limit struct {
	Budget protocol.ScopedBudget
	Cause  protocol.PauseCause
	// Periodic is set for a daily or monthly budget.
	Periodic protocol.BudgetID
}

// Name is the limit's name in messages, without an article.
func (l Limit) Name() string {
	switch l.Cause {
	case protocol.PauseCap:
		return "cap"
	case protocol.PauseDailyBudget, protocol.PauseMonthlyBudget:
		return l.Periodic.Name()
	default:
		return "budget of " + l.Budget.ScopeName()
	}
}

// Shortfall is a call that would not fit a limit even if no other call held money.
type Shortfall struct {
	Limit
	Balance Balance
	Ask     Ask
	// Needed is the hold that did not fit.
	Needed protocol.Money
	At     time.Time
}

func (s Shortfall) left() protocol.Money { return max(s.Balance.Limit-s.Balance.Spent, 0) }

// Reason explains the shortfall to a user.
func (s Shortfall) Reason() string {
	if s.Cause == "" {
		return fmt.Sprintf("the %s (max_cost_usd: %s) has %s left, and the next call could cost %s or more",
			s.Name(), s.Budget.MaxCost.Decimal(), s.left(), s.Needed)
	}
	return fmt.Sprintf("The next call could cost up to %s, more than the %s left of the %s %s.", s.Needed, s.left(), s.Balance.Limit, s.Name())
}

// usualInput is the input bound of a long ticket with its prompt.
const usualInput = 16 << 10

// Outsized reports whether the call's own size is why it does not fit: it could cost more than twice as much
// as a usual call, and a usual call would fit.
func (s Shortfall) Outsized() bool {
	a := s.Ask
	usual := WorstCase(a.Price, min(a.InputBound, usualInput), a.MaxOutput)
	return usual+a.Overrun <= s.left() && WorstCase(a.Price, a.InputBound, a.MaxOutput) > 2*usual
}

// Advise adds to a pause at the daily or monthly budget where that budget was set, and how the work can go on.
// Unattended work goes on by itself when the day or the month is over. Any other pause is returned as it is.
func (s Shortfall) Advise(pause protocol.Pause, budgets protocol.Budgets, unattended bool) protocol.Pause {
	year, month, day := s.At.UTC().Date()
	end := time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
	if pause.Cause == protocol.PauseMonthlyBudget {
		end = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	} else if pause.Cause != protocol.PauseDailyBudget {
		return pause
	}
	pause.Plain = pause.Reason + fmt.Sprintf(" That budget starts anew at %s UTC, and whoever runs the fleet can raise it.", end.Format("2006-01-02 15:04"))
	if inForce := budgets[s.Periodic]; inForce != nil {
		pause.Reason += fmt.Sprintf(
			" That budget comes from %s. To change it, set %s to another amount or to none, and restart any server that has the old one.",
			inForce.SetBy, s.Periodic.Setting())
	}
	if unattended {
		pause.ResumesAt, pause.Plain = end, pause.Plain+" The work then goes on by itself."
		pause.Reason += fmt.Sprintf(" A trigger started this work, so it goes on by itself at %s UTC.", end.Format("2006-01-02 15:04"))
	}
	return pause
}
