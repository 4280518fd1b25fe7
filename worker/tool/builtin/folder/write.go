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
)

const newFileMode fs.FileMode = 0o644

// Write gives a file its whole content, if an agent may change it, and returns its clean path.
func (f *Folder) Write(ctx context.Context, given string, content io.Reader) (string, error) {
	name, err := f.Clean(given)
	if err != nil {
		return "", err
	}
	refused, err := f.refusals(ctx, []string{name})
	if err := cmp.Or(err, refused[name]); err != nil {
		return "", err
	}
	mode := newFileMode
	if old, err := f.root.Lstat(name); err == nil {
		mode = old.Mode().Perm()
	}
	return name, f.replace(name, content, mode)
}

// replace is atomic: a reader sees the old content or the new. The umask applies only to a new file.
func (f *Folder) replace(name string, content io.Reader, mode fs.FileMode) (err error) {
	old, missing := f.root.Lstat(name)
	if missing == nil && old.IsDir() {
		return fmt.Errorf("%q is a folder", name)
	}
	// The name is a hidden one, so that no other tool lists a file that is half written.
	temporary := path.Join(path.Dir(name), ".env.agentfleet-"+rand.Text())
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
	return f.root.Rename(temporary, name)
}

// remove removes a file, and the folders that this leaves empty.
func (f *Folder) remove(name string) error {
	if err := f.root.Remove(name); err != nil {
		return fmt.Errorf("%q cannot be removed: %w", name, cause(err))
	}
	for dir := path.Dir(name); dir != "." && f.root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}
