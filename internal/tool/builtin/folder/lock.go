package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"agentfleet/internal/policy/landmark"
)

// Locks are files in the resource, since its writers share nothing else. The files are hidden from agents, and
// exist only while they are locked.
const (
	// folderLock is at the top of a resource. It makes a check and the changes that follow it atomic.
	folderLock = landmark.OwnPrefix + "lock"
	// fileLock is beside a file while it is replaced. It guards a file that is in two resources, one inside the other.
	fileLock = landmark.OwnPrefix + "save"

	longestLockPoll = 50 * time.Millisecond
)

// Lock waits until no other step, on any worker, is changing one of the folders, and keeps the others waiting
// until unlock is called. A worker that dies releases its locks.
func Lock(ctx context.Context, folders ...*Folder) (unlock func(), err error) {
	var dirs []string
	for _, f := range folders {
		dirs = append(dirs, f.dir)
	}
	// Every step locks in the same order, which prevents deadlocks.
	slices.Sort(dirs)
	var held []func()
	unlock = func() {
		for _, release := range held {
			release()
		}
	}
	for _, dir := range slices.Compact(dirs) {
		release, err := lock(ctx, filepath.Join(dir, folderLock))
		if err != nil {
			unlock()
			return nil, fmt.Errorf("the folder %s cannot be locked for writing: %w", filepath.Base(dir), cause(err))
		}
		held = append(held, release)
	}
	return unlock, nil
}

func lock(ctx context.Context, name string) (unlock func(), err error) {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; remove it", filepath.Base(name))
	}
	for wait := time.Millisecond; ; wait = min(2*wait, longestLockPoll) {
		if unlock, err := tryLock(name); unlock != nil || err != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(rand.N(wait)):
		}
	}
}

// tryLock gives a nil unlock if someone else has the lock.
func tryLock(name string) (unlock func(), err error) {
	file := flock.New(name, flock.SetPermissions(newFileMode))
	if locked, err := file.TryLock(); !locked {
		return nil, err
	}
	// The last holder removes the file, so the locked file may no longer be the file at this name.
	locked, lockedErr := file.Stat()
	current, currentErr := os.Lstat(name)
	if err := errors.Join(lockedErr, currentErr); err != nil || !os.SameFile(locked, current) {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return nil, errors.Join(err, file.Unlock())
	}
	return func() {
		_ = os.Remove(name) // Windows keeps a file that is open, and the next writer uses it.
		_ = file.Unlock()   // Closing the file releases the lock in any case.
	}, nil
}
