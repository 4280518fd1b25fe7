package server

import (
	"context"
	"errors"
	"fmt"

	"agentfleet/dispatcher"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/bolt"
	"agentfleet/internal/store/restore"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/statedir"
)

// Restore replaces the workspace's embedded store with a backup. Once the backup has passed its checks, it asks confirm if there is
// a store to replace. After an error the store is as it was. Restore returns bolt.ErrLocked while a process has the store open.
func Restore(ctx context.Context, options Options, backup string, confirm func() error) (result protocol.Restored, _ error) {
	state := statedir.Of(options.Dir)
	if err := state.Create(); err != nil {
		return result, err
	}
	files, err := bolt.BeginRestore(ctx, state.StoreFile(), backup)
	if err != nil {
		return result, err
	}
	defer files.Close()
	restored, err := store.Open(ctx, files.Restored)
	if err != nil {
		return result, fmt.Errorf("cannot restore %s: %w", backup, err)
	}
	if files.Replaced != nil {
		if err := options.requireAdmin(ctx, files.Replaced); err != nil {
			return result, err
		}
		if err := confirm(); err != nil {
			return result, err
		}
	}
	paused, err := dispatcher.New(dispatcher.Config{Store: restored, Queue: noWorkers{}, Log: options.Log}).PauseRestored(ctx)
	if err == nil {
		result, err = restore.Carry(ctx, restored, files.Replaced)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return result, fmt.Errorf("cannot restore %s: %w", backup, err)
	}
	result.Paused = paused
	return result, files.Finish()
}

// requireAdmin checks a person's token, if the command was given one. A damaged store that cannot say must not keep
// the owner of its file from restoring it.
func (o Options) requireAdmin(ctx context.Context, records engine.Engine) error {
	if !protocol.IsPersonal(o.Settings.Token) {
		return nil
	}
	who, err := service.Authenticator{Store: &store.Store{DB: &txn.DB{Engine: records}}}.ByToken(ctx, o.Settings.Token)
	switch {
	case err == nil:
		return who.Require(protocol.Admin)
	case protocol.IsRefusal(err, protocol.Unauthorized):
		return err
	}
	return nil
}

// noWorkers is a queue that drops its signals. The next dispatcher to start sends them again.
type noWorkers struct{ queue.Queue }

func (noWorkers) Publish(context.Context, ...protocol.Signal) error { return nil }
