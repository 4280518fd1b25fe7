package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// The most that a copy may hold, before and after a command.
const (
	mostCopiedFiles = 200_000
	mostCopiedBytes = 2 << 30
)

// Copy holds what an agent may see of a folder, and nothing else. The kernel grants whole trees, so a
// program that it confines works on a copy, and its changes pass the same checks as any other write.
type Copy struct {
	from *Folder
	dir  string
	// originals and copies are the regular files as they were when the copy was made.
	originals, copies map[string]fs.FileInfo
	// links holds where each copied link leads.
	links map[string]string
}

// CopyTo copies the folder to a new one.
func (f *Folder) CopyTo(ctx context.Context, dir string) (*Copy, error) {
	files, err := f.filesAndLinks(ctx, ".")
	if err != nil {
		return nil, err
	}
	if tooLarge(files) {
		return nil, fmt.Errorf("the folder %s has %s, which is too much to run a command in; make a subfolder a resource of its own", f.Name, copyLimits)
	}
	c := &Copy{from: f, dir: dir, originals: map[string]fs.FileInfo{}, copies: map[string]fs.FileInfo{}, links: map[string]string{}}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	var links []string
	for _, file := range files {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := os.MkdirAll(filepath.Join(dir, path.Dir(file.Path)), 0o700); err != nil {
			return nil, err
		}
		if !file.Info.Mode().IsRegular() {
			links = append(links, file.Path)
		} else if err := c.add(file); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for _, link := range links {
		if err := c.link(link); err != nil {
			return nil, err
		}
	}
	return c, nil
}

var copyLimits = fmt.Sprintf("more than %d files or %d GiB", mostCopiedFiles, mostCopiedBytes>>30)

func tooLarge(files []File) bool {
	var size int64
	for _, file := range files {
		size += file.Info.Size()
	}
	return len(files) > mostCopiedFiles || size > mostCopiedBytes
}

func (c *Copy) add(file File) error {
	source, err := c.from.Read(file)
	if err != nil {
		return err
	}
	defer source.Close()
	name := filepath.Join(c.dir, file.Path)
	target, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	// The time lies in the past, so that any write changes it, however coarse the clock.
	changed := file.Info.ModTime().Add(-2 * time.Second)
	if err := errors.Join(err, target.Close(), os.Chtimes(name, changed, changed)); err != nil {
		return err
	}
	c.originals[file.Path] = file.Info
	c.copies[file.Path], err = os.Lstat(name)
	return err
}

// link copies a link if what it leads to was copied.
func (c *Copy) link(name string) error {
	target, _, unreachable := c.from.locate(name)
	if _, absent := os.Lstat(filepath.Join(c.dir, target)); unreachable == nil && absent == nil {
		relative, err := filepath.Rel(path.Dir(name), target)
		c.links[name] = relative
		return errors.Join(err, os.Symlink(relative, filepath.Join(c.dir, name)))
	}
	return nil
}

// SaveChanges writes and removes in the folder what was written and removed in the copy. It gives the paths
// that it changed, and why it left each of the others. With an error, it has changed nothing.
func (c *Copy) SaveChanges(ctx context.Context) (saved []string, left []error, err error) {
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	written, removed, left, err := c.changes(root)
	if err != nil {
		return nil, nil, err
	}
	// Removals go first, since a file may take a folder's place.
	names := slices.Concat(removed, slices.Sorted(maps.Keys(written)))
	refused, err := c.from.refusals(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		err := refused[name]
		if err == nil {
			err = c.save(root, File{name, written[name]})
		}
		if err != nil {
			left = append(left, err)
		} else {
			saved = append(saved, name)
		}
	}
	return saved, left, nil
}

func (c *Copy) changes(root *os.Root) (written map[string]fs.FileInfo, removed []string, left []error, err error) {
	var files []File
	gone, written := maps.Clone(c.copies), map[string]fs.FileInfo{}
	err = filepath.Walk(root.Name(), func(absolute string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		name := under(filepath.ToSlash(root.Name()), filepath.ToSlash(absolute))
		delete(gone, name)
		if !info.Mode().IsRegular() {
			if c.links[name] == "" {
				left = append(left, fmt.Errorf("%q is a link or a pipe, and only files are saved", name))
			}
		} else if files = append(files, File{name, info}); !unchanged(c.copies[name], info) {
			written[name] = info
		}
		return nil
	})
	for _, name := range slices.Sorted(maps.Keys(c.links)) {
		if target, _ := root.Readlink(name); target != c.links[name] && written[name] == nil {
			left = append(left, fmt.Errorf("%q is a link, and links stay as they are", name))
		}
	}
	if err == nil && tooLarge(files) {
		err = fmt.Errorf("the command left %s in the folder %s", copyLimits, c.from.Name)
	}
	return written, slices.Sorted(maps.Keys(gone)), left, err
}

// unchanged takes nil for a file that does not exist.
func unchanged(before, after fs.FileInfo) bool {
	if before == nil || after == nil {
		return before == nil && after == nil
	}
	return os.SameFile(before, after) && before.Size() == after.Size() && before.Mode() == after.Mode() && before.ModTime().Equal(after.ModTime())
}

// save removes a file that has no Info.
func (c *Copy) save(root *os.Root, file File) error {
	if now, _ := c.from.root.Lstat(file.Path); !unchanged(c.originals[file.Path], now) {
		return fmt.Errorf("%q was changed by someone else while the command ran", file.Path)
	}
	if file.Info == nil {
		return c.from.remove(file.Path)
	}
	content, err := openSame(root, file)
	if err != nil {
		return err
	}
	defer content.Close()
	// Of a mode, only whether the file can be run is carried over, as in git.
	const runnable = 0o100
	original, mode := c.originals[file.Path], newFileMode
	if original != nil {
		mode = original.Mode().Perm()
	}
	switch {
	case file.Info.Mode()&runnable == mode&runnable:
	case mode&runnable == 0:
		mode |= mode & 0o444 >> 2
	default:
		mode &^= 0o111
	}
	return c.from.replace(file.Path, content, mode)
}
