package folder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"agentfleet/internal/policy/landmark"
)

const (
	newFileMode fs.FileMode = 0o644
	// emptiedNote stays in a folder whose last file a command removed, so that later steps do not take it for the wrong folder.
	emptiedNote = landmark.OwnPrefix + "emptied"
)

// Precondition decides whether a file may be replaced. No other step changes the file between it and the write.
type Precondition func(current State) error

// Write gives the file at a clean path its whole content, if an agent may change it and the precondition holds.
// The caller holds the folder's Lock.
func (f *Folder) Write(ctx context.Context, name string, content io.Reader, holds Precondition) error {
	refused, err := f.refusals(ctx, []string{name})
	if err := cmp.Or(err, refused[name]); err != nil {
		return err
	}
	mode := newFileMode
	if old, err := f.root.Lstat(name); err == nil {
		mode = old.Mode().Perm()
	}
	return f.replace(ctx, name, content, mode, holds)
}

// replace is atomic: a reader sees the old content or the new. The umask applies only to a new file.
func (f *Folder) replace(ctx context.Context, name string, content io.Reader, mode fs.FileMode, holds Precondition) (err error) {
	old, missing := f.root.Lstat(name)
	if missing == nil && old.IsDir() {
		return fmt.Errorf("%q is a folder", name)
	}
	// The temporary file is hidden from agents, so that no other tool lists a file that is half written.
	temporary := path.Join(path.Dir(name), landmark.OwnPrefix+rand.Text())
	defer func() {
		if err != nil {
			_ = f.root.Remove(temporary)
			err = fmt.Errorf("%q cannot be written: %w", name, cause(err))
		}
	}()
	if err := f.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := f.root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if missing == nil {
		err = file.Chmod(mode)
	}
	if err == nil {
		_, err = io.Copy(file, content)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.change(ctx, name, holds, func() error { return f.root.Rename(temporary, name) }); err != nil {
		return err
	}
	_ = f.root.Remove(emptiedNote) // The note seldom exists.
	return nil
}

// remove removes a file, and the folders that this leaves empty.
func (f *Folder) remove(ctx context.Context, name string, holds Precondition) error {
	if err := f.change(ctx, name, holds, func() error { return f.root.Remove(name) }); err != nil {
		return fmt.Errorf("%q cannot be removed: %w", name, cause(err))
	}
	for dir := path.Dir(name); dir != "." && f.root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	if !f.IsCheckout() && !landmark.HasFiles(f.dir) {
		_ = f.root.WriteFile(emptiedNote, nil, newFileMode) // Without the note the work pauses, and nothing is lost.
	}
	return nil
}

func (f *Folder) change(ctx context.Context, name string, holds Precondition, act func() error) error {
	unlock, err := lock(ctx, filepath.Join(f.dir, path.Dir(name), fileLock))
	if err != nil {
		return err
	}
	defer unlock()
	current, err := f.stateOf(name)
	if err != nil {
		return err
	}
	if err := holds(current); err != nil {
		return err
	}
	return act()
}
