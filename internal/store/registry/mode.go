// Package registry stores the fleet's workers and switches: which workers are alive, which skills are on, and which
// kind of process last had an embedded store.
package registry

import (
	"context"
	"time"

	"agentfleet/internal/store/txn"
)

const modeField = "mode"

// Mode is the kind of process that has an embedded store open.
type Mode string

// The modes.
const (
	ModeCommand Mode = "command"
	ModeServe   Mode = "serve"
)

// LastMode returns the kind of process that last had the store. It is empty for a new store.
func LastMode(ctx context.Context, db *txn.DB) (Mode, error) {
	fleet, _, err := db.Hash(ctx, txn.FleetKey, modeField)
	return Mode(fleet.Text(modeField)), err
}

// SetMode records the kind of process that now has the store.
func SetMode(ctx context.Context, db *txn.DB, mode Mode) error {
	c := txn.NewChange(time.Time{})
	c.Set(txn.FleetKey, modeField, string(mode))
	return db.Commit(ctx, c)
}
