package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
	"agentfleet/server/local"
	"agentfleet/server/statedir"
)

func (a *app) store() *cobra.Command {
	return group(&cobra.Command{Use: "store", Short: "Back up, restore and compact the embedded store"}, a.backup(), a.restore(), a.compact())
}

func completeFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

// upkeep is fetch for an operation on the store's file. Ctrl-C ends the operation, so that it can remove what it has half written.
func upkeep[T any](a *app, cmd *cobra.Command, onRedis error, do func(context.Context, *local.Session) (T, error)) (none T, _ error) {
	options, err := a.options(cmd, slog.LevelWarn)
	if err != nil {
		return none, err
	}
	if options.Settings.Server == "" && !options.Settings.Embedded() {
		return none, onRedis
	}
	return fetch(a, cmd, local.Upkeep, func(_ context.Context, s *local.Session) (T, error) {
		interrupted, release := a.onInterrupt(func() { os.Exit(exitLeft) })
		defer release()
		value, err := do(interrupted, s)
		switch _, refused := errors.AsType[*protocol.Refusal](err); {
		case err != nil && interrupted.Err() != nil:
			return none, exitError{exitLeft, errors.New("interrupted")}
		case err != nil && (!refused || protocol.IsRefusal(err, protocol.Internal)):
			return none, exitError{exitFailed, err}
		}
		return value, err
	})
}

func (a *app) backup() *cobra.Command {
	var force bool
	cmd := a.dataVerb(&cobra.Command{
		Use: "backup FILE", Short: "Write a private copy of the store, while work goes on",
		Example: "  agentfleet store backup monday.backup", ValidArgsFunction: completeFiles,
	}, func(cmd *cobra.Command, args []string) error {
		path := args[0]
		if err := a.checkBackupPath(path, force); err != nil {
			return err
		}
		draft, err := os.CreateTemp(filepath.Dir(path), ".agentfleet-")
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
		}
		defer os.Remove(draft.Name())
		size, err := upkeep(a, cmd, protocol.ErrRedisBackup, func(ctx context.Context, s *local.Session) (int64, error) { return s.Backup(ctx, draft) })
		if err := cmp.Or(err, draft.Sync(), draft.Close(), a.checkBackupPath(path, force)); err != nil {
			return err
		}
		if err := os.Rename(draft.Name(), path); err != nil {
			return err
		}
		return present(a, protocol.BackedUp{File: path, Bytes: size}, func(b protocol.BackedUp) {
			a.out.Say("Wrote %s (%s). It has tickets and transcripts, so keep it private.", b.File, humanize.Bytes(b.Bytes))
		})
	})
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return cmd
}

func (a *app) checkBackupPath(path string, force bool) error {
	folder, _ := os.Stat(filepath.Dir(path))
	if state, err := os.Stat(string(statedir.Of(a.dir))); err == nil && os.SameFile(state, folder) {
		return fmt.Errorf("%s is in the store's own folder, and would be lost with it; name a file elsewhere", path)
	}
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist) && path != "":
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name a new file", path)
	case !force:
		return fmt.Errorf("%s exists; name another file, or replace it with --force", path)
	}
	return nil
}

func (a *app) compact() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use: "compact", Short: "Give the space of deleted work back to the disk, and erase its text", Example: "  agentfleet store compact",
	}, func(cmd *cobra.Command, _ []string) error {
		sizes, err := upkeep(a, cmd, protocol.ErrRedisCompact, func(ctx context.Context, s *local.Session) (protocol.Compacted, error) { return s.Compact(ctx) })
		if err != nil {
			return err
		}
		return present(a, sizes, func(c protocol.Compacted) {
			a.out.Say("The store took %s, and now takes %s.", humanize.Bytes(c.BytesBefore), humanize.Bytes(c.BytesAfter))
		})
	})
}

func (a *app) restore() *cobra.Command {
	var yes bool
	cmd := a.dataVerb(&cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the store with a backup; unfinished work comes back paused",
		Long: `Replace the store with a backup. Stop "agentfleet serve" first.

Unfinished work comes back paused, and work that began after the backup is lost.
Recorded spend, revoked tokens and the record of posted comments stay as they are now.`,
		Example: "  agentfleet store restore monday.backup", ValidArgsFunction: completeFiles,
	}, func(cmd *cobra.Command, args []string) error {
		options, err := a.options(cmd, slog.LevelWarn)
		if err != nil {
			return err
		}
		interrupted, release := a.onInterrupt(func() { os.Exit(exitLeft) })
		defer release()
		result, err := local.Restore(interrupted, options, args[0], func() error {
			return a.confirm(interrupted, yes, "replace the store, and lose all work since the backup")
		})
		if err != nil && interrupted.Err() != nil {
			return exitError{exitLeft, errors.New("interrupted; the store is as it was")}
		}
		if err != nil {
			return err
		}
		return present(a, result, a.sayRestored)
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "replace the store without asking")
	return cmd
}

func (a *app) sayRestored(r protocol.Restored) {
	a.out.Say("The store is restored.")
	if r.KeptSpend > 0 {
		a.out.Say("The %s that was spent after the backup still counts against budgets and caps.", r.KeptSpend)
	}
	if r.DroppedTasks > 0 {
		a.out.Say("Dropped %s, which the triggers may have done since.", humanize.Count(r.DroppedTasks, "waiting task"))
	}
	if len(r.Paused) > 0 {
		a.out.Say("Unfinished work is paused. If it went on after the backup, resuming repeats those calls and writes, so cancel it instead.")
	}
	for _, id := range r.Paused {
		noun := "run"
		if protocol.IsBatch(id) {
			noun = "batch"
		}
		a.out.Say("  %s", a.program.With(noun, "resume", id))
	}
	a.err.Notices(r.Notices)
}
