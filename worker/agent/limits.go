package agent

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// tokenRoom is what the tightest max_tokens has left.
type tokenRoom struct {
	left   int64
	budget protocol.ScopedBudget
}

func (a *Attempt) tokenRoom(used []store.BudgetUse) tokenRoom {
	room := tokenRoom{left: math.MaxInt64}
	for i, budget := range a.Lease.Task.Budgets {
		// The outermost exceeded budget is the one to report, since it stops the most steps.
		if left := budget.MaxTokens - used[i].Tokens; budget.MaxTokens > 0 && left < room.left && room.left >= 0 {
			room = tokenRoom{left: left, budget: budget}
		}
	}
	return room
}

func (r tokenRoom) exceeded() error {
	return &failedError{scope: r.budget.Scope, message: fmt.Sprintf("the budget of %s (max_tokens: %d) is used up, at %d tokens",
		r.budget.ScopeName(), r.budget.MaxTokens, r.budget.MaxTokens-r.left)}
}

// overspent reports the outermost max_cost_usd that has been exceeded. Only a provider that bills more than
// a call's worst case can cause this.
func (a *Attempt) overspent(used []store.BudgetUse) error {
	for i, budget := range a.Lease.Task.Budgets {
		if budget.MaxCost > 0 && used[i].Spent > budget.MaxCost {
			return &failedError{scope: budget.Scope, message: fmt.Sprintf(
				"the budget of %s (max_cost_usd: %s) is used up, at %s: the provider billed more than was reserved",
				budget.ScopeName(), budget.MaxCost.Decimal(), used[i].Spent)}
		}
	}
	return nil
}

// timeRoom is what the tightest max_seconds has left.
type timeRoom struct {
	left   time.Duration
	budget protocol.ScopedBudget
}

func (a *Attempt) timeRoom() timeRoom {
	room := timeRoom{left: math.MaxInt64}
	for _, budget := range a.Lease.Task.Budgets {
		if left := budget.MaxTime - budget.TimeUsed - a.Lease.Job().Worked; budget.MaxTime > 0 && left < room.left {
			room = timeRoom{left: left, budget: budget}
		}
	}
	return room
}

// bound gives a call the time that is left.
func (r timeRoom) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.budget.MaxTime == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, r.left, r.exceeded())
}

func (r timeRoom) exceeded() error {
	return &failedError{scope: r.budget.Scope, message: fmt.Sprintf("the budget of %s (max_seconds: %g) ran out",
		r.budget.ScopeName(), r.budget.MaxTime.Seconds())}
}

// outputBudgets names the budgets that can lower a call's output limit.
func (a *Attempt) outputBudgets() string {
	var names []string
	for _, budget := range a.Lease.Task.Budgets {
		if budget.MaxCost > 0 {
			names = append(names, fmt.Sprintf("the budget of %s (max_cost_usd: %s)", budget.ScopeName(), budget.MaxCost.Decimal()))
		}
		if budget.MaxTokens > 0 {
			names = append(names, fmt.Sprintf("the budget of %s (max_tokens: %d)", budget.ScopeName(), budget.MaxTokens))
		}
	}
	return strings.Join(names, " and ")
}
