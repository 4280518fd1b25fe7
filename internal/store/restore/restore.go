// Package restore carries what must not be undone from a store into the backup that replaces it: revoked tokens, spend,
// budgets, writes to trackers, and the receipts of webhooks.
package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/store"
	"agentfleet/internal/store/access"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Carry changes a restored store whose work has been paused. replaced is nil if there is no store to replace. A part
// of it that cannot be read becomes a notice, since damage is the usual reason to restore.
func Carry(ctx context.Context, restored *store.Store, replaced engine.Engine) (result protocol.Restored, err error) {
	db, sameTokens := restored.DB, false
	if result.DroppedTasks, err = (outbox.Outbox{DB: db}).Clear(ctx); err != nil {
		return result, err
	}
	if err := access.EndSessions(ctx, db); err != nil {
		return result, err
	}
	inBackup, err := tokenNames(ctx, db)
	if err != nil {
		return result, err
	}
	if replaced == nil {
		result.Notices = append(result.Notices, "There was no store to replace, so what was spent or posted after the backup is not on record.")
	} else if result.KeptSpend, sameTokens, err = keep(ctx, restored, &txn.DB{Engine: replaced}, &result.Notices); err != nil {
		return result, err
	}
	kept, err := tokenNames(ctx, db)
	if !sameTokens && len(kept) > 0 {
		result.Notices = append(result.Notices, "The tokens are the backup's, so revoke again any that was revoked since: "+strings.Join(kept, ", "))
	}
	if gone := slices.DeleteFunc(inBackup, func(name string) bool { return slices.Contains(kept, name) }); len(gone) > 0 {
		result.Notices = append(result.Notices, "These tokens of the backup stay revoked: "+strings.Join(gone, ", "))
	}
	return result, err
}

func keep(ctx context.Context, restored *store.Store, replaced *txn.DB, notices *[]string) (spend protocol.Money, sameTokens bool, _ error) {
	db := restored.DB
	var lost []string
	for _, part := range []struct {
		name string
		keep func() error
	}{
		{"tokens", func() error {
			same, err := accounts.SameOrigin(ctx, db, replaced)
			if err != nil || !same {
				return err
			}
			err = access.KeepTokens(ctx, db, replaced)
			sameTokens = err == nil
			return err
		}},
		{"budgets", func() error { return accounts.KeepBudgets(ctx, db, replaced) }},
		{"spend", func() (err error) { spend, err = restored.KeepSpend(ctx, replaced); return err }},
		{"posted writes", func() error { return posting.Keep(ctx, restored, replaced) }},
		{"webhook receipts", func() error { return idempotency.KeepMarks(ctx, db, replaced) }},
	} {
		switch err := part.keep(); {
		case err == nil:
		// Only the restored store can be unavailable, which happens when the disk is full.
		case ctx.Err() != nil, protocol.IsRefusal(err, protocol.Unavailable):
			return 0, false, err
		default:
			lost = append(lost, part.name)
		}
	}
	if len(lost) > 0 {
		*notices = append(*notices, fmt.Sprintf("The replaced store was damaged, so these may be as they were at the backup: %s.", strings.Join(lost, ", ")))
	}
	return spend, sameTokens, nil
}

func tokenNames(ctx context.Context, db *txn.DB) (names []string, _ error) {
	tokens, err := access.Tokens(ctx, db)
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	return names, err
}
