package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"agentfleet/protocol"
)

// ErrConflict is wrapped by the error for a file that was changed both in a copy and in its folder.
var ErrConflict = errors.New("someone else changed it while the command ran")

// Change is a file that a command wrote or removed in a copy. A removed one has no Info.
type Change struct {
	File
	// Before is the version that was copied. It is empty for a link.
	Before protocol.FileVersion
	// Refusal says why the change can never be saved, and is nil if it can.
	Refusal error
	// Ignored is set if the copy did not have the file, and git ignores it, a setup installed it or it is compiled.
	Ignored bool
}

// Changes lists what was written and removed in the copy, in the order in which to save it.
func (c *Copy) Changes(ctx context.Context) (changes []Change, err error) {
	written, removed, special, err := c.compare()
	if err != nil {
		return nil, err
	}
	// Removals go first, since a file may take a folder's place.
	names := slices.Concat(removed, slices.Sorted(maps.Keys(written)))
	refused, err := c.from.refusals(ctx, names)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		change := Change{File: File{name, written[name]}, Before: cmp.Or(c.versions[name], protocol.NoFile), Refusal: refused[name]}
		if change.Refusal == nil && c.redacted[name] {
			change.Refusal = c.restore(&change.File)
		}
		changes = append(changes, change)
	}
	changes = append(changes, special...)
	return changes, c.markIgnored(ctx, changes)
}

// compare finds what a command changed in the copy. special holds the changes to links and pipes, which are all refused.
func (c *Copy) compare() (written map[string]fs.FileInfo, removed []string, special []Change, err error) {
	var files []File
	gone, written := maps.Clone(c.copies), map[string]fs.FileInfo{}
	refuse := func(name string, before protocol.FileVersion, why string) {
		special = append(special, Change{File: File{Path: name}, Before: before, Refusal: fmt.Errorf("%q %s", name, why)})
	}
	err = filepath.Walk(c.root.Name(), func(absolute string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		name := under(filepath.ToSlash(c.root.Name()), filepath.ToSlash(absolute))
		delete(gone, name)
		if !info.Mode().IsRegular() {
			if c.links[name] == "" {
				refuse(name, cmp.Or(c.versions[name], protocol.NoFile), "is a link or a pipe, and only files are saved")
			}
		} else if files = append(files, File{name, info}); !unchanged(c.copies[name], info) {
			written[name] = info
		}
		return nil
	})
	for _, name := range slices.Sorted(maps.Keys(c.links)) {
		if target, _ := os.Readlink(filepath.Join(c.root.Name(), name)); target != c.links[name] && written[name] == nil {
			refuse(name, "", "is a link, and links stay as they are")
		}
	}
	if err == nil && tooLarge(files) {
		err = fmt.Errorf("the command left %s in the folder %s", copyLimits, c.from.Name)
	}
	return written, slices.Sorted(maps.Keys(gone)), special, err
}

// unchanged is false for a new file, for which before is nil.
func unchanged(before, after fs.FileInfo) bool {
	return before != nil && os.SameFile(before, after) &&
		before.Size() == after.Size() && before.Mode() == after.Mode() && before.ModTime().Equal(after.ModTime())
}

func (c Change) holds(current State) error {
	if current.Version != c.Before {
		return ErrConflict
	}
	return nil
}

// Check reports a conflict without saving anything. The caller holds the folder's Lock.
func (c *Copy) Check(change Change) error {
	current, err := c.from.stateOf(change.Path)
	if err == nil && change.holds(current) != nil {
		err = fmt.Errorf("%q: %w", change.Path, ErrConflict)
	}
	return err
}

// Save makes a change in the folder, and gives the file's new version. The caller holds the folder's Lock.
func (c *Copy) Save(ctx context.Context, change Change) (protocol.FileVersion, error) {
	if change.Info == nil {
		return protocol.NoFile, c.from.remove(ctx, change.Path, change.holds)
	}
	content, err := openSame(c.root, change.File)
	if err != nil {
		return "", err
	}
	defer content.Close()
	version, err := VersionOf(io.NewSectionReader(content, 0, change.Info.Size()))
	if err != nil {
		return "", err
	}
	return version, c.from.replace(ctx, change.Path, content, c.modeFor(change.File), change.holds)
}

// modeFor takes only the executable bit from the copy, as git does.
func (c *Copy) modeFor(file File) fs.FileMode {
	const runnable = 0o100
	mode := newFileMode
	if original, err := c.from.root.Lstat(file.Path); err == nil && original.Mode().IsRegular() {
		mode = original.Mode().Perm()
	}
	switch {
	case file.Info.Mode()&runnable == mode&runnable:
		return mode
	case mode&runnable == 0:
		return mode | mode&0o444>>2
	}
	return mode &^ 0o111
}
