package service

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"agentfleet/protocol"
)

// maySave allows only a caller who could also edit the file directly, since a pipeline decides which tools run.
func (s *Service) maySave(who Principal) error {
	err := who.Require(protocol.Admin)
	if err == nil && (s.config.EditableDir == "" || !who.Local) {
		return protocol.Refuse(protocol.Forbidden, "the editor saves only where agentfleet serve runs on your own machine")
	}
	return err
}

// ProbeSave returns the reason why a pipeline's file could not be saved, or nil. It writes a scratch
// file to find out, since permission bits do not reveal a read-only mount.
func (s *Service) ProbeSave(_ context.Context, who Principal, fileName string) error {
	if err := s.maySave(who); err != nil {
		return err
	}
	root, err := os.OpenRoot(s.config.EditableDir)
	if err != nil {
		return withoutPath(err)
	}
	defer root.Close()
	if _, err := replaceable(root, path.Join("pipelines", fileName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return withoutPath(err)
	}
	probe := scratchName()
	if err := root.WriteFile(probe, nil, 0o600); err != nil {
		return fmt.Errorf("the workspace is not writable (%w)", withoutPath(err))
	}
	return root.Remove(probe)
}

// scratchName gives the name of a hidden file, so that the file is never read as a definition.
func scratchName() string { return ".saving-" + rand.Text() }

func replaceable(root *os.Root, file string) (fs.FileMode, error) {
	info, err := root.Lstat(file)
	switch {
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, errors.New("the file is a link to another")
	case info.Mode().Perm()&0o200 == 0:
		return 0, errors.New("the file is read-only")
	}
	return info.Mode().Perm(), nil
}

// saveFile writes a new file under dir, or replaces one.
func saveFile(dir, file, text string, replace bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if replace {
		return replaceFile(root, file, text)
	}
	if err := root.MkdirAll(path.Dir(file), 0o755); err != nil {
		return err
	}
	return writeNew(root, file, text, 0o644)
}

func writeNew(root *os.Root, file, text string, mode fs.FileMode) error {
	created, err := root.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = created.WriteString(text)
	if err = errors.Join(err, created.Sync(), created.Close()); err != nil {
		return errors.Join(err, root.Remove(file))
	}
	return nil
}

// replaceFile keeps the file's mode and line endings. It replaces the file atomically, so a run never reads a partial one.
func replaceFile(root *os.Root, file, text string) error {
	mode, err := replaceable(root, file)
	if err != nil {
		return err
	}
	old, err := root.ReadFile(file)
	if err != nil {
		return err
	}
	if bytes.Contains(old, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	scratch := path.Join(path.Dir(file), scratchName())
	if err := writeNew(root, scratch, text, mode); err != nil {
		return err
	}
	if err := root.Rename(scratch, file); err != nil {
		return errors.Join(err, root.Remove(scratch))
	}
	return nil
}

// withoutPath keeps the server's folders out of a message.
func withoutPath(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return errors.New("a file of that name exists; choose another name")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
