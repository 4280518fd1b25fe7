package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/ratelimit"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// notableBlock is the shortest wait for a provider whose end is shown to users.
const notableBlock = 5 * time.Second

// Reservation is a call that a worker wants to make.
type Reservation struct {
	Model protocol.Model
	Ask   budget.Ask
	// Prompt holds the call's messages that are not in the transcript yet. They are saved with the hold.
	Prompt []protocol.Message
	// Cacheable says that the call pays to cache a system prompt, which the same step of other tickets can then read for less.
	Cacheable bool
	// Flex marks a call that asks for the flex tier.
	Flex bool
	// Batched is set if the call is to go in a provider batch. Only a pilot then goes the usual way.
	Batched *BatchedRequest
}

// LimitError means that a call would not fit a limit even if no other call held money. The lease goes on.
type LimitError struct {
	budget.Shortfall
	account accounts.Account
}

func (e *LimitError) Error() string { return e.Reason() }

// limits returns every limit on the task's calls, and the account of each.
func (l *Lease) limits(now time.Time) (limits []budget.Limit, all []accounts.Account) {
	for _, scoped := range l.Task.Budgets {
		if scoped.MaxCost > 0 {
			limits = append(limits, budget.Limit{Budget: scoped})
			all = append(all, accounts.Account{Key: workKey(l.Run.ID), Prefix: budgetPrefix(scoped), Limit: scoped.MaxCost})
		}
	}
	limits, all = append(limits, budget.Limit{Cause: protocol.PauseCap}), append(all, accounts.Cap(workKey(l.job.work)))
	for _, id := range protocol.BudgetsOn(l.Run.Team) {
		limits, all = append(limits, budget.Limit{Cause: id.Cause(), Periodic: id}), append(all, accounts.OfBudget(id, now))
	}
	return limits, all
}

// headroom is all that decides a reservation, from one state of the store.
type headroom struct {
	lifecycle protocol.Lifecycle
	// limits, accounts and balances have the same order.
	limits   []budget.Limit
	accounts []accounts.Account
	balances []budget.Balance
	traffic  ratelimit.Traffic
	history  budget.History
	overrun  protocol.Money
	// othersWait is set when other jobs wait for the model's rate limit.
	othersWait bool
	// pilot, onlyRun and schemaRefused are as in Hold.
	pilot, onlyRun, schemaRefused bool
	cache                         promptCache
	now                           time.Time
}

func (l *Lease) readHeadroom(ctx context.Context, model, endpoint string) (headroom, error) {
	assumed := l.clock.Now()
	limits, all := l.limits(assumed)
	skipped, schemaRefused := countField+string(protocol.Skipped), evidenceField(schemaRefusedField, l.Task.Step, l.Task.Agent)
	filling, answered := l.promptCacheFields()
	queries := []engine.Query{
		engine.Hash{Key: workKey(l.job.work), Fields: []string{
			lifecycleField, allowanceField, pilotField, totalField, skipped, reusedField, schemaRefused, filling, answered,
		}},
		engine.Hash{Key: ratelimit.Key(endpoint)},
		engine.Hash{Key: ledger.HistoryKey(model, l.Task.Agent)},
		engine.Size{Key: waitQueueKey(ratelimit.Key(endpoint))},
		engine.Hash{Key: accounts.PeriodKey(accounts.Day(assumed)), Fields: []string{overrunField + endpoint}},
		accounts.DayQuery,
	}
	reading, err := l.store.DB.Read(ctx, slices.Concat(queries, accounts.Queries(all...))...)
	if err != nil {
		return headroom{}, err
	}
	if l.clock = txn.ClockAt(reading.Now); accounts.Day(reading.Now) != accounts.Day(assumed) {
		return headroom{}, txn.ErrConflict
	}
	if !accounts.OnDay(reading.Answers[5], reading.Now) {
		return headroom{}, cmp.Or(accounts.TurnDay(ctx, l.store.DB), txn.ErrConflict)
	}
	work, day := txn.FieldsOf(reading.Answers[0]), txn.FieldsOf(reading.Answers[4])
	return headroom{
		lifecycle: lifecycleIn(work), limits: limits, accounts: all, balances: accounts.Balances(reading.Answers[len(queries):], all...),
		traffic: ratelimit.Decode(endpoint, txn.FieldsOf(reading.Answers[1]), reading.Now),
		history: ledger.DecodeHistory(txn.FieldsOf(reading.Answers[2])), othersWait: reading.Answers[3].Size > 0,
		overrun: max(work.Money(allowanceField), day.Money(overrunField+endpoint)), now: reading.Now,
		pilot: work.Text(pilotField) != "" && !l.Run.AfterBatch, schemaRefused: work.Text(schemaRefused) != "", cache: l.decodePromptCache(work),
		onlyRun: l.Run.AfterBatch || work.Int(totalField)-work.Int(skipped)-work.Int(reusedField) <= 1,
	}, nil
}

// Reserve holds a call's worst case against every budget and cap, and counts the call against the model's
// rate limits, in one transaction. It returns the output limit that the call must carry.
//
// A call that has to wait, or that joins a provider batch, ends the lease with ErrSetAside. A call that cannot fit returns a *LimitError.
func (l *Lease) Reserve(ctx context.Context, reservation Reservation) (outputLimit int64, err error) {
	defer l.lock()()
	err = l.persist(func() error {
		return txn.Retrying(func() error { return l.reserve(ctx, reservation) })
	})
	if err != nil {
		return 0, err
	}
	return l.job.Hold.Call.OutputLimit, nil
}

func (l *Lease) reserve(ctx context.Context, reservation Reservation) error {
	model, ask, endpoint := reservation.Model, reservation.Ask, ratelimit.Endpoint(reservation.Model)
	room, err := l.readHeadroom(ctx, model.Name(), endpoint)
	if err != nil {
		return err
	}
	if room.lifecycle != protocol.WorkRunning {
		return l.stop(ctx, room.lifecycle)
	}
	batched := reservation.Batched != nil && !room.pilot
	if ask.Overrun = room.overrun; batched {
		ask.Price, ask.Lasting = ask.Price.At(protocol.TierBatch), true
	}
	c, decision := newChange(room.now), budget.Decide(ask, room.balances)
	switch limit, account := room.limits[decision.Blocker], room.accounts[decision.Blocker]; decision.Verdict {
	case budget.Exceeds:
		return &LimitError{account: account, Shortfall: budget.Shortfall{
			Limit: limit, Balance: room.balances[decision.Blocker], Ask: ask, Needed: decision.Hold, At: c.Now,
		}}
	case budget.Wait:
		return l.enqueue(ctx, c, Wait{
			Queue: account.Key + ":" + account.Prefix, Reason: "room under the " + limit.Name(), Account: &account, Money: decision.Hold, Lasting: ask.Lasting,
		})
	case budget.Go:
	}
	sharesPrompt := reservation.Cacheable && !room.onlyRun && !batched
	if sharesPrompt && room.cache.beingFilled(room.now) {
		return l.delay(ctx, c, "the first call to fill the prompt cache", cacheFillPoll)
	}
	tokens := room.history.ExpectedTokens(model.Limits, ask.InputBound, decision.OutputLimit)
	if wait, throttled := l.throttle(room, model, tokens); throttled && !batched {
		counters.Add(c.Change, telemetry.ThrottleWaits, 1, model.Name())
		return l.enqueue(ctx, c, wait)
	}

	hold := l.takeHold(c, room, model, ask, decision)
	if sharesPrompt {
		room.cache.fillIfCold(c, l.job.work)
	}
	job := l.job.withoutVerdict()
	job.Wait, job.Return, job.Pilot = nil, nil, hold.Pilot
	if batched {
		return l.leaveToCourier(ctx, c, job, hold, reservation)
	}
	hold.Tokens, hold.Bucket = room.traffic.Admit(c.Change, model.Limits, tokens)
	hold.Patience = model.Patience(hold.Call.OutputLimit, reservation.Flex)
	c.Count(workKey(l.job.work), callsField, 1)
	c.Write(engine.Raise{Key: workKey(l.job.work), Field: lastCallField, To: c.Now.UnixMicro()})
	if job.Hold, hold.Flex = &hold, reservation.Flex; hold.Flex {
		c.Count(workKey(l.job.work), flexCallsField, 1)
		c.Write(engine.Raise{Key: workKey(l.job.work), Field: lastFlexField, To: c.Now.UnixMicro()})
	}
	return l.record(ctx, c, job, entriesOf(reservation.Prompt)...)
}

// throttle reports whether a call of so many tokens must wait for the model's rate limit, and describes that wait.
func (l *Lease) throttle(room headroom, model protocol.Model, tokens int64) (Wait, bool) {
	endpoint, traffic := ratelimit.Endpoint(model), room.traffic.Current
	woken := l.job.Wait != nil && l.job.Wait.Queue == ratelimit.Key(endpoint)
	// A new call may pass the waiting jobs while the model is free, or a busy fleet would never empty the wait queue.
	behind := room.othersWait && !woken && !traffic.Free(model.Limits, room.now)
	if _, fits := traffic.Admit(model.Limits, tokens, room.now); fits && !behind {
		return Wait{}, false
	}
	wait := Wait{Queue: ratelimit.Key(endpoint), Reason: "the rate limit of " + model.Name(), Endpoint: endpoint, Limits: model.Limits, Tokens: tokens}
	if traffic.BlockedUntil.Sub(room.now) > notableBlock {
		wait.Reason += ", until " + traffic.BlockedUntil.Format(time.TimeOnly) + " UTC"
	}
	if model.Limits.TokensPerMinute > 0 && room.history.Calls == 0 {
		wait.Unlearned = ledger.HistoryKey(model.Name(), l.Task.Agent)
	}
	return wait, true
}

// PauseAt pauses the job's work at a limit, and returns ErrSetAside. It returns txn.ErrConflict if the limit has
// changed or the work has stopped running, so that a pause never undoes a resume that raised the cap.
func (l *Lease) PauseAt(ctx context.Context, limit *LimitError, pause protocol.Pause) error {
	defer l.lock()()
	c := l.change()
	limit.account.ExpectLimit(c.Change, limit.Balance.Limit)
	return l.pause(ctx, c, pause)
}

// BudgetUse is the real usage so far under one budget.
type BudgetUse struct {
	Tokens int64
	Spent  protocol.Money
}

// BudgetsUsed has an entry for each of the task's budgets, in their order.
func (l *Lease) BudgetsUsed(ctx context.Context) ([]BudgetUse, error) {
	used := make([]BudgetUse, len(l.Task.Budgets))
	names := l.tokenCounters()
	for _, scoped := range l.Task.Budgets {
		if scoped.MaxCost > 0 {
			names = append(names, budgetPrefix(scoped)+accounts.SpentCounter)
		}
	}
	if len(names) == 0 {
		return used, nil
	}
	err := l.persist(func() error {
		f, _, err := l.store.DB.Hash(ctx, workKey(l.Run.ID), names...)
		for i, scoped := range l.Task.Budgets {
			used[i] = BudgetUse{Tokens: f.Int(budgetPrefix(scoped) + tokensCounter), Spent: f.Money(budgetPrefix(scoped) + accounts.SpentCounter)}
		}
		return err
	})
	return used, err
}

func (l *Lease) tokenCounters() (names []string) {
	for _, scoped := range l.Task.Budgets {
		if scoped.MaxTokens > 0 {
			names = append(names, budgetPrefix(scoped)+tokensCounter)
		}
	}
	return names
}
