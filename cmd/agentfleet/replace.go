package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// replaceFile writes a file under another name first, so that a failure leaves the old file as it was.
func replaceFile(path string, write func(io.Writer) error) error {
	draft, target, err := startDraft(path)
	if err != nil {
		return err
	}
	if err = cmp.Or(write(draft), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), target)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

// checkReplaceable finds out early whether replaceFile may write the file.
func checkReplaceable(path string) error {
	draft, _, err := startDraft(path)
	if err != nil {
		return err
	}
	return errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// startDraft creates a file beside the target, which is the file that the path leads to. The draft has the target's
// permissions, so that a private report stays private.
func startDraft(path string) (draft *os.File, target string, _ error) {
	target, mode := path, fs.FileMode(0o644)
	// A rename would also replace a file that the user may not write.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		defer old.Close()
		var info fs.FileInfo
		if info, err = old.Stat(); err == nil {
			mode = info.Mode().Perm()
			target, err = filepath.EvalSymlinks(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, "", err
	}
	draft, err = os.OpenFile(filepath.Join(filepath.Dir(target), ".agentfleet-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = path
	}
	return draft, target, err
}
