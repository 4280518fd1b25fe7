// Package bolt is the embedded engine: one bbolt file, owned by one process.
package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/local"
)

var errClosed = errors.New("the store is closed")

// Engine implements engine.Engine.
type Engine struct {
	path string
	// Only the writer goroutine replaces the file, when it compacts.
	file  atomic.Pointer[file]
	clock clock
	// space measures the disk that holds the file.
	space    func() (space, error)
	resident residency

	commits     chan *commit
	compactions chan func()
	// copying allows one backup or compaction at a time.
	copying sync.Mutex
	// Only the writer goroutine uses replays.
	replays local.Replays

	broken    context.Context
	breakWith context.CancelCauseFunc
	stop      context.CancelFunc
	stopped   <-chan struct{}
	writer    sync.WaitGroup
}

// Open opens the file at path, and creates it and its folder if needed, accessible only to this user. Opening an
// existing store writes nothing, so it works on a full disk.
func Open(path string) (*Engine, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	f, err := openFile(path, false)
	pathErr, fromSystem := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, ErrLocked):
		return nil, err
	case fromSystem && pathErr.Op == "write":
		// bbolt writes here only to a new file. A half-written file could never be opened again, so it is emptied.
		return nil, errors.Join(unavailable(err), os.Truncate(path, 0))
	case fromSystem:
		return nil, fmt.Errorf("open the store: %w", err)
	case err != nil:
		return nil, unusable(path, err)
	}
	e, err := start(path, f)
	if err == nil {
		removeDrafts(path)
	}
	return e, err
}

// start takes over a file, and closes it after an error.
func start(path string, f *file) (*Engine, error) {
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{
		path:        path,
		space:       func() (space, error) { return diskSpace(filepath.Dir(path)) },
		commits:     make(chan *commit),
		compactions: make(chan func()),
		stop:        stop,
		stopped:     ctx.Done(),
	}
	e.file.Store(f)
	e.broken, e.breakWith = context.WithCancelCause(context.Background())
	if err := guard(e.prepare); err != nil {
		return nil, errors.Join(e.writeFailure(err), e.Close())
	}
	e.writer.Go(e.write)
	return e, nil
}

// prepare creates the buckets of a new file, or restores the clock from an existing file.
func (e *Engine) prepare() error {
	f := e.file.Load()
	if err := f.checkEnds(); err != nil {
		return err
	}
	tx, err := f.Begin(true)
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
	return f.commit(tx)
}

// Broken ends once the file is found to be damaged, deleted or replaced. Its cause wraps engine.ErrBroken.
func (e *Engine) Broken() context.Context { return e.broken }

// noting returns an error as it is, unless it shows that the file can no longer be trusted. The engine is then broken.
func (e *Engine) noting(err error) error {
	if !errors.Is(err, errDamaged) && !errors.Is(err, errReplaced) {
		return err
	}
	e.breakWith(unusable(e.path, err))
	return context.Cause(e.broken)
}

func unusable(path string, cause error) error {
	if errors.Is(cause, errReplaced) {
		return fmt.Errorf("%w %s: %w, so all work has stopped, since its spend can no longer be recorded", engine.ErrBroken, path, cause)
	}
	return fmt.Errorf(`%w %s: %w; restore it from a backup with "agentfleet store restore FILE", or move it away to start an empty one`,
		engine.ErrBroken, path, cause)
}

// view reads the file that is the store at the time.
func (e *Engine) view(read func(*bbolt.Tx) error) error {
	for e.broken.Err() == nil {
		f := e.file.Load()
		if err := f.view(read); !errors.Is(err, bberrors.ErrDatabaseNotOpen) {
			return e.noting(err)
		}
		if f == e.file.Load() {
			return errClosed
		}
	}
	return context.Cause(e.broken)
}

// Read implements engine.Engine.
func (e *Engine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if err := ctx.Err(); err != nil {
		return engine.Reading{}, err
	}
	var reading engine.Reading
	err := e.view(func(tx *bbolt.Tx) (err error) {
		reading.Now = e.clock.now()
		reading.Answers, err = local.Read(newRows(tx), queries)
		e.resident.note(tx, len(queries))
		return err
	})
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
	case <-e.broken.Done():
		return engine.Outcome{}, context.Cause(e.broken)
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
	return e.file.Load().Close()
}

// writeFailure classes an error of a write. Any but a broken store may end by itself.
func (e *Engine) writeFailure(err error) error {
	if err = e.noting(err); err == nil || errors.Is(err, engine.ErrBroken) {
		return err
	}
	return unavailable(err)
}

func unavailable(err error) error {
	return fmt.Errorf("%w: cannot write to disk: %w; if it is full, free some space, and accepted work goes on", engine.ErrUnavailable, err)
}
