package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// notableBlock is the shortest wait for a provider whose end is shown.
const notableBlock = 5 * time.Second

// Reservation is a call that a worker wants to make.
type Reservation struct {
	Model protocol.Model
	Ask   budget.Ask
	// Prompt holds the call's messages that are not in the transcript yet. They are saved with the hold.
	Prompt []protocol.Message
}

// Hold is the record of a call in flight, complete enough for any process to settle it.
type Hold struct {
	// Call is what the ledger gets if the reply is lost.
	Call     protocol.Call `json:"call"`
	Accounts []account     `json:"accounts"`
	Endpoint string        `json:"endpoint,omitempty"`
	// Tokens were counted against the model's limit, in Bucket.
	Tokens int64               `json:"tokens,omitempty"`
	Bucket int64               `json:"bucket,omitempty"`
	Limits protocol.RateLimits `json:"limits,omitzero"`
	// Misses is the model's budget.Traffic.Misses before the call.
	Misses int `json:"misses,omitempty"`
}

// endpoint is the model's name alone in a hold that was stored without an address.
func (h Hold) endpoint() string { return cmp.Or(h.Endpoint, h.Call.Model) }

// OverBudgetError means that not even a short reply would fit a step's or the pipeline's max_cost_usd.
type OverBudgetError struct {
	Budget       protocol.ScopedBudget
	Left, Needed protocol.Money
}

func (e *OverBudgetError) Error() string {
	return fmt.Sprintf("the budget of %s (max_cost_usd: %s) has %s left, and the next call could cost %s or more",
		e.Budget.Owner(), e.Budget.MaxCost.Decimal(), e.Left, e.Needed)
}

// limit is an account and what it means to be out of room in it.
type limit struct {
	account
	// name reads after "the".
	name string
	// Exactly one of budget and cause is set: passing a budget fails the step, and a cap pauses.
	budget protocol.ScopedBudget
	cause  protocol.PauseCause
}

func (l *Lease) limits(now time.Time) []limit {
	var limits []limit
	for _, scoped := range l.Task.Budgets {
		if scoped.MaxCost > 0 {
			limits = append(limits, limit{
				account: account{Key: workKey(l.Run.ID), Prefix: budgetPrefix(scoped), Limit: scoped.MaxCost},
				name:    "budget of " + scoped.Owner(), budget: scoped,
			})
		}
	}
	owner := workKey(ownerOf(l.Run.ID))
	daily, monthly := periodAccounts(now)
	return append(limits,
		limit{
			account: account{Key: owner, Prefix: capAccount, LimitKey: owner, LimitField: capField},
			name:    "cap", cause: protocol.PauseCap,
		},
		limit{account: daily, name: "daily budget", cause: protocol.PauseDailyBudget},
		limit{account: monthly, name: "monthly budget", cause: protocol.PauseMonthlyBudget})
}

// standing is all that decides a reservation, from one state of the store.
type standing struct {
	gate     protocol.Lifecycle
	limits   []limit
	balances []budget.Balance
	traffic  storedTraffic
	history  budget.History
	overrun  protocol.Money
	// queueing is whether other jobs wait for the model.
	queueing bool
}

func (l *Lease) readStanding(ctx context.Context, model, endpoint string) (standing, error) {
	assumed := l.clock.now()
	limits := l.limits(assumed)
	queries := []engine.Query{
		engine.Hash{Key: workKey(ownerOf(l.Run.ID)), Fields: []string{gateField, allowanceField}},
		engine.Hash{Key: trafficKey(endpoint)},
		engine.Hash{Key: historyKey(model, l.Task.Agent)},
		engine.Size{Key: lineKey(trafficKey(endpoint))},
		engine.Hash{Key: periodKey(dayOf(assumed)), Fields: []string{overrunField + endpoint}},
	}
	first := len(queries)
	for _, limit := range limits {
		queries = append(queries, limit.queries()...)
	}
	reading, err := l.store.read(ctx, queries...)
	if err != nil {
		return standing{}, err
	}
	if l.clock = clockAt(reading.Now); dayOf(reading.Now) != dayOf(assumed) {
		return standing{}, ErrConflict
	}
	read := standing{
		gate: protocol.Lifecycle(reading.Answers[0].Fields[gateField]), limits: limits,
		traffic: decodeTraffic(endpoint, fieldsOf(reading.Answers[1]), reading.Now),
		history: decodeHistory(fieldsOf(reading.Answers[2])), queueing: reading.Answers[3].Size > 0,
		overrun: max(fieldsOf(reading.Answers[0]).money(allowanceField), fieldsOf(reading.Answers[4]).money(overrunField+endpoint)),
	}
	for i, limit := range limits {
		read.balances = append(read.balances, limit.balance(reading.Answers[first+queriesPerAccount*i:]))
	}
	return read, nil
}

// Reserve holds a call's worst case against every budget and cap, and takes its turn under the model's
// rate limits, in one transaction. It returns the output limit that the call must carry.
//
// A call that has to wait, or that pauses its owner, ends the lease with ErrSetAside.
func (l *Lease) Reserve(ctx context.Context, reservation Reservation) (outputLimit int64, err error) {
	defer l.take()()
	err = l.persist(func() error {
		return Retrying(func() error { return l.reserve(ctx, reservation) })
	})
	if err != nil {
		return 0, err
	}
	return l.job.Hold.Call.OutputLimit, nil
}

func (l *Lease) reserve(ctx context.Context, reservation Reservation) error {
	model, ask, endpoint := reservation.Model, reservation.Ask, endpointOf(reservation.Model)
	read, err := l.readStanding(ctx, model.Name(), endpoint)
	if err != nil {
		return err
	}
	if read.gate != protocol.WorkRunning {
		return l.obey(ctx, read.gate)
	}
	ask.Overrun = read.overrun
	c, decision := newChange(l.clock.store), budget.Decide(ask, read.balances)
	if decision.Verdict != budget.Go {
		return l.stopAt(ctx, c, read.limits[decision.Blocker], read.balances[decision.Blocker], ask, decision)
	}
	tokens := read.history.ExpectedTokens(model.Limits, ask.InputBound, decision.OutputLimit)
	woken := l.job.Wait != nil && l.job.Wait.Line == trafficKey(endpoint)
	// Without the last condition, a busy fleet would never empty a line that had once formed.
	behind := read.queueing && !woken && !read.traffic.current.Free(model.Limits, c.now)
	if _, fits := read.traffic.current.Admit(model.Limits, tokens, c.now); !fits || behind {
		wait := Wait{
			Line: trafficKey(endpoint), Reason: "the rate limit of " + model.Name(),
			Endpoint: endpoint, Limits: model.Limits, Tokens: tokens,
		}
		if until := read.traffic.current.BlockedUntil; until.Sub(c.now) > notableBlock {
			wait.Reason += ", until " + until.Format(time.TimeOnly) + " UTC"
		}
		if model.Limits.TokensPerMinute > 0 && read.history.Calls == 0 {
			wait.Unlearned = historyKey(model.Name(), l.Task.Agent)
		}
		c.tally(telemetry.ThrottleWaits, 1, model.Name())
		return l.join(ctx, c, wait)
	}

	hold := &Hold{Endpoint: endpoint, Limits: model.Limits, Misses: read.traffic.current.Misses(), Call: protocol.Call{
		At: c.now, Batch: l.Run.Batch, Run: l.Run.ID, Step: l.Task.Step, Project: l.Run.Project,
		Agent: l.Task.Agent, Model: model.Name(), InputBound: ask.InputBound, OutputLimit: decision.OutputLimit,
		Rates: budget.WorstRates(ask.Price, ask.InputBound), Cost: decision.Hold, Estimated: true,
	}}
	c.Replicated = true
	c.expect(workKey(ownerOf(l.Run.ID)), gateField, string(protocol.WorkRunning))
	for i, limit := range read.limits {
		c.hold(limit.account, read.balances[i], decision.Hold)
		hold.Accounts = append(hold.Accounts, account{Key: limit.Key, Prefix: limit.Prefix})
	}
	hold.Tokens, hold.Bucket = c.admit(read.traffic, model.Limits, tokens)
	entries := c.transcribe(l.job, reservation.Prompt)
	job := l.job.withoutVerdict()
	job.Hold, job.Wait = hold, nil
	if err := l.commit(ctx, c, c.putJob(l.job, job, l.term)); err != nil {
		return err
	}
	l.Transcript = append(l.Transcript, entries...)
	return nil
}

// stopAt deals with a call that does not fit a limit.
func (l *Lease) stopAt(ctx context.Context, c *change, limit limit, balance budget.Balance, ask budget.Ask, decision budget.Decision) error {
	left := max(balance.Limit-balance.Spent, 0)
	switch {
	case decision.Verdict == budget.Wait:
		return l.join(ctx, c, Wait{
			Line: limit.Key + ":" + limit.Prefix, Reason: "room under the " + limit.name,
			Account: &limit.account, Money: decision.Hold,
		})
	case balance.Flexible:
		return &OverBudgetError{Budget: limit.budget, Left: left, Needed: decision.Hold}
	}
	pause := protocol.Pause{Cause: limit.cause, Reason: fmt.Sprintf(
		"The next call could cost up to %s, more than the %s left of the %s %s.", decision.Hold, left, balance.Limit, limit.name)}
	if l.Run.Batch != "" {
		if ask.Outsized(left) {
			pause.Reason = fmt.Sprintf("Ticket %s is far larger than usual. %s", l.Run.Key, pause.Reason)
			if l.job.Verdict() != breaker.Blame {
				return l.suspend(ctx, c, breaker.Fault{Kind: breaker.TooCostly, Message: pause.Reason}, nil)
			}
		} else if err := l.blameFailedCalls(ctx, &pause); err != nil {
			return err
		}
	}
	// The guard keeps a pause from undoing a resume that raised the cap.
	c.expectLimit(limit.account, balance)
	pause, err := l.explainBudget(ctx, pause, c.now)
	if err != nil {
		return err
	}
	c.pause(ownerOf(l.Run.ID), pause)
	return l.setAside(ctx, c, c.parkJob(l.job))
}

// BudgetUse is the real usage so far under one budget.
type BudgetUse struct {
	Tokens int64
	Spent  protocol.Money
}

// BudgetsUsed has an entry for each of the task's budgets, in their order.
func (l *Lease) BudgetsUsed(ctx context.Context) ([]BudgetUse, error) {
	used := make([]BudgetUse, len(l.Task.Budgets))
	counters := l.tokenCounters()
	for _, scoped := range l.Task.Budgets {
		if scoped.MaxCost > 0 {
			counters = append(counters, budgetPrefix(scoped)+spentCounter)
		}
	}
	if len(counters) == 0 {
		return used, nil
	}
	err := l.persist(func() error {
		f, _, err := l.store.readHash(ctx, workKey(l.Run.ID), counters...)
		for i, scoped := range l.Task.Budgets {
			used[i] = BudgetUse{Tokens: f.int(budgetPrefix(scoped) + tokensCounter), Spent: f.money(budgetPrefix(scoped) + spentCounter)}
		}
		return err
	})
	return used, err
}

func (l *Lease) tokenCounters() (counters []string) {
	for _, scoped := range l.Task.Budgets {
		if scoped.MaxTokens > 0 {
			counters = append(counters, budgetPrefix(scoped)+tokensCounter)
		}
	}
	return counters
}
