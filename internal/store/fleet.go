package store

import (
	"context"

	"agentfleet/protocol"
)

// SetBudgets publishes the daily and monthly budgets to the workers. Nil sets none.
func (s *Store) SetBudgets(ctx context.Context, daily, monthly *protocol.Money) error {
	wanted := []struct {
		field string
		limit *protocol.Money
	}{{dailyLimitField, daily}, {monthlyLimitField, monthly}}
	fleet, now, err := s.readHash(ctx, fleetKey, dailyLimitField, monthlyLimitField)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.Replicated = true
	for _, budget := range wanted {
		switch isSet := fleet.text(budget.field) != ""; {
		case budget.limit == nil && isSet:
			c.unset(fleetKey, budget.field)
		case budget.limit != nil && (!isSet || fleet.money(budget.field) != *budget.limit):
			c.setInt(fleetKey, budget.field, int64(*budget.limit))
		}
	}
	if len(c.Writes) == 0 {
		return nil
	}
	return s.commit(ctx, c)
}

// Mode is the kind of process that owns an embedded store.
type Mode string

// The modes.
const (
	ModeCommand Mode = "command"
	ModeServe   Mode = "serve"
)

// Mode returns the kind of process that last owned the store; it is empty for a new one.
func (s *Store) Mode(ctx context.Context) (Mode, error) {
	fleet, _, err := s.readHash(ctx, fleetKey, modeField)
	return Mode(fleet.text(modeField)), err
}

// SetMode records the kind of process that now owns the store.
func (s *Store) SetMode(ctx context.Context, mode Mode) error {
	_, now, err := s.readHash(ctx, fleetKey, modeField)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.set(fleetKey, modeField, string(mode))
	return s.commit(ctx, c)
}
