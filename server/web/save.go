package web

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"agentfleet/protocol"
)

// maySave keeps saving to someone who could as well edit the file, since a pipeline says which tools run.
// A fleet's dispatchers each have their own copy of the workspace, and would come to disagree.
func (v *visit) maySave() error {
	if v.site.EditableDir == "" || !v.isLocal() {
		return protocol.Refuse(protocol.Forbidden, "the editor saves only where agentfleet serve runs on your own machine")
	}
	return nil
}

// probeSave finds out by trying, since permission bits say nothing of a read-only mount.
func (v *visit) probeSave(fileName string) error {
	if err := v.maySave(); err != nil {
		return err
	}
	root, err := os.OpenRoot(v.site.EditableDir)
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

// scratchName is hidden, so that the file is never read as a definition.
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

func createFile(dir, file, text string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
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

// replaceFile keeps the file's mode and line ends, and never leaves half a text for a run to read.
func replaceFile(dir, file, text string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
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
