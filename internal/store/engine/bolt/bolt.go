// Package bolt is the embedded engine: one bbolt file, owned by one process.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/local"
)

// ErrLocked says that another process owns the file.
var ErrLocked = errors.New("another process has the store open")

var errClosed = errors.New("the store is closed")

// Engine implements engine.Engine.
type Engine struct {
	db    *bbolt.DB
	clock clock
	// space measures the disk that holds the file.
	space    func() (space, error)
	resident residency

	commits chan *commit
	// Only the writer goroutine uses replays.
	replays local.Replays

	stop    context.CancelFunc
	stopped <-chan struct{}
	writer  sync.WaitGroup
}

// Open opens the file at path, and creates it and its folder if needed, accessible only to this user. Opening an
// existing store writes nothing, so it works on a full disk.
func Open(path string) (*Engine, error) {
	db, err := openFile(path)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{
		db:      db,
		space:   func() (space, error) { return diskSpace(filepath.Dir(path)) },
		commits: make(chan *commit),
		stop:    stop,
		stopped: ctx.Done(),
	}
	if err := e.prepare(); err != nil {
		return nil, errors.Join(unavailable(err), e.Close())
	}
	e.writer.Go(e.write)
	return e, nil
}

// prepare creates the buckets of a new file, or restores the clock from an existing file.
func (e *Engine) prepare() error {
	tx, err := e.db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after Commit has ended the transaction.
	if meta := tx.Bucket(metaBucket); meta != nil {
		e.clock.restore(meta)
		return nil
	}
	for _, name := range [][]byte{metaBucket, rowsBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func openFile(path string) (*bbolt.DB, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	db, err := mapFile(path)
	pathErr, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil:
		return db, nil
	case errors.Is(err, bberrors.ErrTimeout):
		return nil, fmt.Errorf("%w: %s", ErrLocked, path)
	case fromSystem && pathErr.Op == "write":
		// bbolt writes here only to a new file. A half-written file could never be opened again, so it is emptied.
		return nil, errors.Join(unavailable(err), os.Truncate(path, 0))
	case fromSystem:
		return nil, fmt.Errorf("open the store: %w", err)
	default:
		return nil, fmt.Errorf("cannot open the store %s (%w): restore it from a backup, or move it away to start an empty one", path, err)
	}
}

// mapFile returns an error for a damaged file, on which bbolt panics or reads past the end.
func mapFile(path string) (db *bbolt.DB, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			db, err = nil, errors.New("the file is damaged or cut short")
		}
	}()
	return bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:      time.Nanosecond, // one try for the lock; zero would wait for ever
		FreelistType: bbolt.FreelistMapType,
	})
}

// Read implements engine.Engine.
func (e *Engine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if err := ctx.Err(); err != nil {
		return engine.Reading{}, err
	}
	var reading engine.Reading
	err := e.db.View(func(tx *bbolt.Tx) (err error) {
		reading.Now = e.clock.now()
		reading.Answers, err = local.Read(newRows(tx), queries)
		e.resident.note(tx, len(queries))
		return err
	})
	if errors.Is(err, bberrors.ErrDatabaseNotOpen) {
		err = errClosed
	}
	return reading, err
}

// Commit implements engine.Engine. It returns once the change is on disk.
func (e *Engine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return engine.Outcome{}, err
	}
	c := &commit{txn: txn, done: make(chan struct{})}
	select {
	case e.commits <- c:
	case <-e.stopped:
		return engine.Outcome{}, errClosed
	case <-ctx.Done():
		return engine.Outcome{}, ctx.Err()
	}
	// The writer is reading txn now, and is at most one fsync from the answer.
	<-c.done
	return c.outcome, c.err
}

// Close finishes the commits in progress and releases the file.
func (e *Engine) Close() error {
	e.stop()
	e.writer.Wait()
	return e.db.Close()
}

func unavailable(err error) error {
	return fmt.Errorf("%w: cannot write to disk: %w; if it is full, free some space, and accepted work goes on", engine.ErrUnavailable, err)
}
