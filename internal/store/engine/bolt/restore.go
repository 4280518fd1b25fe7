package bolt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.etcd.io/bbolt"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/local"
)

// Restore is a backup on its way to replacing a store. The store stays as it is until Finish.
type Restore struct {
	// Restored holds the backup's content, and may be changed.
	Restored *Engine
	// Replaced reads the store that is there now, or is nil. If that store is damaged, only the reads of its damaged parts fail.
	Replaced engine.Engine

	draft draft
	old   *file
}

// BeginRestore checks a backup and unpacks it beside the store at path. It returns ErrLocked while a process uses that
// store, and from then on keeps every process out. Call Close in the end.
func BeginRestore(ctx context.Context, path, backup string) (_ *Restore, err error) {
	r := &Restore{}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if r.old, err = openFile(path, true); errors.Is(err, ErrLocked) {
			return nil, err
		}
		r.Replaced = replaced{r.old, err}
	}
	if r.draft, err = draftFrom(ctx, backup, path); err == nil {
		draftPath := r.draft.Path()
		if r.Restored, err = start(draftPath, r.draft.file); err != nil {
			os.Remove(draftPath)
		}
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("cannot restore %s: %w", backup, err)
	}
	return r, nil
}

// Finish puts the restored store in the other's place.
func (r *Restore) Finish() error {
	r.Restored.stop()
	r.Restored.writer.Wait()
	return r.draft.replace(r.old)
}

// Close releases both stores. Before Finish, it also deletes the restored one.
func (r *Restore) Close() {
	if r.Restored != nil {
		r.Restored.Close()
		os.Remove(r.Restored.path)
	}
	if r.old != nil {
		r.old.Close()
	}
}

// replaced is a read-only engine. file is nil if it could not be opened, and failure then says why.
type replaced struct {
	file    *file
	failure error
}

func (r replaced) Read(_ context.Context, queries ...engine.Query) (engine.Reading, error) {
	reading := engine.Reading{Now: time.Now()}
	if r.file == nil {
		return reading, r.failure
	}
	err := r.file.view(func(tx *bbolt.Tx) (err error) {
		reading.Answers, err = local.Read(newRows(tx), queries)
		return err
	})
	return reading, err
}

func (replaced) Commit(context.Context, engine.Txn) (engine.Outcome, error) {
	return engine.Outcome{}, errors.New("a store that is being replaced takes no writes")
}

func (replaced) Close() error { return nil }
