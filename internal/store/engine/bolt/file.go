package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"
)

// ErrLocked says that another process owns the file.
var ErrLocked = errors.New("another process has the store open")

var (
	errDamaged  = errors.New("it is damaged or cut short")
	errNoStore  = errors.New("it is not an agentfleet store")
	errReplaced = errors.New("it was deleted or replaced while it was in use")
)

// file is an open bbolt file.
type file struct {
	*bbolt.DB
	handle *os.File
	// identity tells this file from another that has taken its name.
	identity fs.FileInfo
	// version is the id of the latest commit.
	version atomic.Int64
}

// openFile locks and maps a file. Any number of processes may have it read-only.
func openFile(path string, readOnly bool) (*file, error) {
	f := &file{}
	options := bbolt.Options{
		Timeout:         time.Nanosecond, // one try for the lock; zero would wait for ever
		FreelistType:    bbolt.FreelistMapType,
		ReadOnly:        readOnly,
		InitialMmapSize: spareMap,
		OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			f.handle, err = os.OpenFile(name, flag, mode)
			return f.handle, err
		},
	}
	if info, err := os.Stat(path); err == nil && spareMap > 0 {
		options.InitialMmapSize += int(info.Size())
	}
	err := guard(func() (err error) {
		f.DB, err = bbolt.Open(path, 0o600, &options)
		return err
	})
	switch {
	case errors.Is(err, bberrors.ErrTimeout):
		return nil, fmt.Errorf("%w: %s", ErrLocked, path)
	case errors.Is(err, bberrors.ErrInvalid):
		return nil, errNoStore
	case errors.Is(err, bberrors.ErrChecksum):
		return nil, errDamaged
	case err != nil:
		return nil, err
	}
	// A compaction may have put a new file in this one's place, and then released this one's lock.
	if f.identity, err = f.handle.Stat(); err != nil || !f.isAt(path) {
		return nil, errors.Join(fmt.Errorf("%w: %s", ErrLocked, path), err, f.Close())
	}
	return f, nil
}

func (f *file) isAt(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, f.identity)
}

// guard returns errDamaged where bbolt panics on a page, or reads past the end of the file.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	return use()
}

// view is View for a file that may have been damaged, or overwritten with an earlier copy.
func (f *file) view(read func(*bbolt.Tx) error) error {
	version := f.version.Load()
	return guard(func() error {
		return f.View(func(tx *bbolt.Tx) error {
			if int64(tx.ID()) < version {
				return errReplaced
			}
			return read(tx)
		})
	})
}

// commit ends a write transaction, and raises the version if it took effect. It also does when only its last fsync fails.
func (f *file) commit(tx *bbolt.Tx) error {
	// bbolt would grow even a new file by its largest step, since the map is large.
	const leastGrowth, mostGrowth = 32 << 10, 16 << 20
	f.AllocSize = int(min(max(tx.Size()/4, leastGrowth), mostGrowth))
	version := tx.ID()
	err := tx.Commit()
	if err == nil {
		f.version.Store(int64(version))
		return nil
	}
	return errors.Join(err, f.View(func(tx *bbolt.Tx) error {
		f.version.Store(int64(tx.ID()))
		return nil
	}))
}

// checkEnds finds the damage that bbolt would pass over: a file that is cut short, and the loss of one of its two first
// pages, after which bbolt would go on without the latest commit.
func (f *file) checkEnds() error {
	const magicOffset = 16
	for page := range 2 {
		var magic [4]byte
		if _, err := f.handle.ReadAt(magic[:], int64(page*f.Info().PageSize+magicOffset)); err != nil || magic == [4]byte{} {
			return errDamaged
		}
	}
	return f.view(func(tx *bbolt.Tx) error {
		if f.version.Store(int64(tx.ID())); tx.Size() > f.identity.Size() {
			return errDamaged
		}
		return nil
	})
}

// syncFolder makes a new name durable. Windows cannot sync a folder, and needs no such step.
func syncFolder(path string) {
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}
