package accounts

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

const (
	// SyncGap is the time between a running dispatcher's calls of Sync.
	SyncGap = 500 * time.Millisecond
	// A dispatcher's settings count for budgetTerm, and it renews them every budgetRenewal.
	budgetTerm    = 10 * time.Second
	budgetRenewal = 3 * time.Second
)

// restore puts back what the store has lost since this dispatcher last read it. After an outage it also renews the
// leases that were live, since their dispatchers could not renew them.
func (b *budgetState) restore(last *budgetState) {
	lost := b.epoch != last.epoch
	if !lost && b.at.Sub(last.at) < budgetRenewal {
		return
	}
	for id, lease := range last.Dispatchers {
		if stored, listed := b.Dispatchers[id]; lost && !listed || listed && stored.Until.Equal(lease.Until) {
			lease.Until = b.at.Add(budgetTerm)
			b.Dispatchers[id] = lease
		}
	}
	for field, limit := range last.limits {
		if _, set := b.limits[field]; lost && !set {
			b.limits[field], b.Sources[field] = limit, last.Sources[field]
		}
	}
}

// redate gives the leases from before the clock was set back one more term, and lets any dispatcher lift their limits.
func (b *budgetState) redate() {
	for id, lease := range b.Dispatchers {
		if txn.Stranded(lease.Until, b.at) {
			lease.Started, lease.Until = txn.Redate(lease.Started, b.at), b.at.Add(budgetTerm)
			b.Dispatchers[id] = lease
		}
	}
	for field, source := range b.Sources {
		if txn.Stranded(source.Since, b.at) {
			b.Sources[field] = budgetSource{By: source.By}
		}
	}
}

// applyLowest gives each budget the lowest amount among the leases. If no lease has an amount, the stored limit stays.
// Only the setting none removes it, and only on a dispatcher that started after the one that set the limit.
func (b *budgetState) applyLowest(leases []budgetLease) {
	lowest, lifted := byBudget[protocol.Money]{}, byBudget[bool]{}
	for _, lease := range leases {
		for field, setting := range lease.Settings {
			lifted[field] = lifted[field] || setting.Lift && !lease.Started.Before(b.Sources[field].Since)
			if low, found := lowest[field]; setting.Limit != nil && (!found || *setting.Limit < low) {
				lowest[field], b.Sources[field] = *setting.Limit, budgetSource{By: setting.Source, Since: lease.Started}
			}
		}
	}
	for field := range lifted {
		if low, found := lowest[field]; found {
			b.limits[field] = low
		} else if lifted[field] {
			delete(b.limits, field)
			delete(b.Sources, field)
		}
	}
}

// BudgetSync keeps one dispatcher's budget settings in force. It also remembers the fleet's budgets, and puts
// them back in a store that has lost its data. It is safe for concurrent use.
type BudgetSync struct {
	db       *txn.DB
	id       string
	settings byBudget[protocol.BudgetSetting]
	alone    atomic.Bool
	// lock allows one update at a time, and guards started. It is a channel so that a caller can stop waiting for it.
	lock    chan struct{}
	started time.Time
	last    atomic.Pointer[budgetState]
}

// NewBudgetSync writes nothing until Sync.
func NewBudgetSync(db *txn.DB, settings protocol.BudgetSettings) *BudgetSync {
	s := &BudgetSync{db: db, id: rand.Text(), settings: byBudget[protocol.BudgetSetting]{}, lock: make(chan struct{}, 1)}
	for id, setting := range settings {
		s.settings[limitField(id)] = setting
	}
	return s
}

// Alone says that no other dispatcher can share the store. No lease is stored then, so that the next process
// does not have to wait for one to expire after a crash.
func (s *BudgetSync) Alone() { s.alone.Store(true) }

// AwaitOthers gives the running dispatchers, if there are any, the time to put the budgets back in a store that has
// none on record. A process that has just started cannot tell a new store from one that has lost its data.
func (s *BudgetSync) AwaitOthers(ctx context.Context) error {
	if state, err := readBudgets(ctx, s.db); err != nil || state.epoch != "" {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(SyncGap + txn.RetryGap):
		return nil
	}
}

// Sync makes the stored budgets agree with the running dispatchers' settings, and returns them without their
// spend. It costs one read, and a write only if something has changed or the lease is due for renewal.
func (s *BudgetSync) Sync(ctx context.Context) (protocol.Budgets, error) {
	return s.update(ctx, true)
}

// Withdraw ends the dispatcher's lease. Its budgets stay, unless other dispatchers have settings of their own.
func (s *BudgetSync) Withdraw(ctx context.Context) (protocol.Budgets, error) {
	return s.update(ctx, false)
}

func (s *BudgetSync) update(ctx context.Context, running bool) (budgets protocol.Budgets, err error) {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return budgets, ctx.Err()
	}
	err = txn.Retrying(func() error {
		state, err := readBudgets(ctx, s.db)
		if err != nil {
			return err
		}
		if last := s.last.Load(); last != nil {
			state.restore(last)
		}
		state.applyLowest(s.leases(state, running))
		if err := saveBudgets(ctx, s.db, state); err != nil {
			return err
		}
		s.last.Store(state)
		budgets = state.inForce()
		return nil
	})
	return budgets, err
}

// leases drops the leases that have expired, renews this dispatcher's, and returns those that count. Their order
// is the same on every dispatcher, so that all name the same source for equal amounts.
func (s *BudgetSync) leases(state *budgetState, running bool) (leases []budgetLease) {
	if s.started.IsZero() || txn.Stranded(s.started, state.at) {
		s.started = state.at
	}
	state.redate()
	maps.DeleteFunc(state.Dispatchers, func(_ string, lease budgetLease) bool { return lease.Until.Before(state.at) })
	own := budgetLease{Settings: s.settings, Started: s.started, Until: state.at.Add(budgetTerm)}
	switch {
	case !running || len(s.settings) == 0:
		delete(state.Dispatchers, s.id)
	case s.alone.Load():
		return []budgetLease{own}
	case own.Until.Sub(state.Dispatchers[s.id].Until) >= budgetRenewal:
		state.Dispatchers[s.id] = own
	}
	for _, id := range slices.Sorted(maps.Keys(state.Dispatchers)) {
		leases = append(leases, state.Dispatchers[id])
	}
	slices.SortStableFunc(leases, func(a, b budgetLease) int { return b.Started.Compare(a.Started) })
	return leases
}

// saveBudgets writes what differs from the state as it was read.
func saveBudgets(ctx context.Context, db *txn.DB, state *budgetState) error {
	c := txn.NewChange(state.at)
	put := func(field, value string) {
		read := state.stored.Text(field)
		switch c.Expect(txn.FleetKey, field, read); value {
		case read:
		case "":
			c.Unset(txn.FleetKey, field)
		default:
			c.Set(txn.FleetKey, field, value)
		}
	}
	if state.epoch == "" {
		state.epoch = rand.Text()
	}
	put(epochField, state.epoch)
	for _, field := range slices.Sorted(maps.Keys(state.limits)) {
		put(field, txn.Encode(c, int64(state.limits[field])))
	}
	for _, field := range slices.Sorted(maps.Keys(state.stored.Values)) {
		_, stays := state.limits[field]
		if _, isLimit := parseLimitField(field); isLimit && !stays {
			put(field, "")
		}
	}
	// A renewal that a failover loses is simply made again, so it need not wait for a replica.
	c.Replicated = len(c.Writes) > 0
	if put(budgetsField, txn.Encode(c, state.budgetRecord)); len(c.Writes) == 0 {
		return nil
	}
	return db.Commit(ctx, c)
}

// Begin starts the change that submits new work. The change fails if the store has lost the fleet's budgets.
func (s *BudgetSync) Begin(ctx context.Context) (*txn.Change, error) {
	fleet, now, err := s.db.Hash(ctx, txn.FleetKey, epochField)
	if err != nil {
		return nil, err
	}
	if last := s.last.Load(); last == nil || last.epoch != fleet.Text(epochField) {
		if _, err := s.Sync(ctx); err != nil {
			return nil, err
		}
	}
	c := txn.NewChange(now)
	c.Expect(txn.FleetKey, epochField, s.last.Load().epoch)
	return c, nil
}
