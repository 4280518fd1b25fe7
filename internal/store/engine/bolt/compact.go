package bolt

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"agentfleet/internal/store/engine"
)

// Compact replaces the file with a copy of what is in use, and returns the sizes of both in bytes. Reads go on
// meanwhile, and commits wait. After an error the store is as it was.
func (e *Engine) Compact(ctx context.Context) (before, after int64, _ error) {
	e.copying.Lock()
	defer e.copying.Unlock()
	old, done := e.file.Load(), make(chan error, 1)
	select {
	case e.compactions <- func() {
		var err error
		before, after, err = e.compact(ctx, old)
		done <- err
	}:
	case <-e.stopped:
		return 0, 0, errClosed
	}
	switch err := e.noting(<-done); {
	case errors.Is(err, engine.ErrBroken):
		return 0, 0, err
	case err != nil:
		return 0, 0, fmt.Errorf("the store is as it was, since its copy could not be written: %w; the disk needs room for what the store still holds", err)
	}
	return before, after, old.Close()
}

func (e *Engine) compact(ctx context.Context, old *file) (before, after int64, _ error) {
	info, err := old.handle.Stat()
	if err != nil {
		return 0, 0, err
	}
	var next draft
	err = e.view(func(tx *bbolt.Tx) (err error) {
		next, err = writeDraft(e.path, entries(ctx, tx))
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	if !old.isAt(e.path) {
		next.discard()
		return 0, 0, errReplaced
	}
	if err = next.replace(old); !renamesOpenFiles {
		err = errors.Join(err, e.reopen())
	} else if err == nil {
		e.file.Store(next.file)
	}
	return info.Size(), next.identity.Size(), err
}

// reopen breaks the engine if another process has taken the store while it was closed.
func (e *Engine) reopen() error {
	f, err := openFile(e.path, false)
	if err != nil {
		return errReplaced
	}
	e.file.Store(f)
	return f.checkEnds()
}
