package folder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"agentfleet/internal/text/redact"
	"agentfleet/protocol"
)

// The most that a copy may hold, before and after a command.
const (
	mostCopiedFiles = 200_000
	mostCopiedBytes = 2 << 30
)

// Copy holds what an agent may see of a folder, and nothing else. The sandbox can only grant whole trees, so a
// command works on a copy, and the command's changes pass the same checks as any other write.
type Copy struct {
	from *Folder
	root *os.Root
	// copies are the regular files as they were when the copy was made.
	copies map[string]fs.FileInfo
	// versions holds the versions of those files.
	versions map[string]protocol.FileVersion
	// redacted holds the files that were copied with markers in place of their credentials.
	redacted map[string]bool
	// links holds where each copied link leads.
	links map[string]string
	// Installed may be empty. It is a folder of files that the command sees under the copy's own, and that are never saved.
	Installed string
}

// CopyTo copies the folder into an empty one, which must stay open for as long as the Copy is used.
func (f *Folder) CopyTo(ctx context.Context, root *os.Root) (*Copy, error) {
	files, err := f.filesAndLinks(ctx, ".")
	if err != nil {
		return nil, err
	}
	if tooLarge(files) {
		return nil, fmt.Errorf("the folder %s has %s, which is too much to run a command in; make a subfolder a resource of its own", f.Name, copyLimits)
	}
	c := &Copy{
		from: f, root: root, copies: map[string]fs.FileInfo{}, versions: map[string]protocol.FileVersion{}, redacted: map[string]bool{},
		links: map[string]string{},
	}
	var links []string
	for _, file := range files {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err := os.MkdirAll(filepath.Join(root.Name(), path.Dir(file.Path)), 0o700); err != nil {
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

// IsCheckout reports whether the copy is of a checkout.
func (c *Copy) IsCheckout() bool { return c.from.IsCheckout() }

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
	name := filepath.Join(c.root.Name(), file.Path)
	target, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, file.Info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	err = c.fill(target, source, file.Path)
	// The copy's modification time is set back, so that any write changes it, however coarse the clock.
	changed := file.Info.ModTime().Add(-2 * time.Second)
	if err := errors.Join(err, target.Close(), os.Chtimes(name, changed, changed)); err != nil {
		return err
	}
	c.copies[file.Path], err = os.Lstat(name)
	return err
}

// fill copies a file's content. The version is that of the real content, also where the copy has markers.
func (c *Copy) fill(target, source *os.File, name string) (err error) {
	if c.versions[name], err = VersionOf(io.TeeReader(source, target)); err != nil {
		return err
	}
	// The copy is what is searched, so that a change of the source meanwhile cannot hide a secret.
	if c.redacted[name], err = hasCredentials(target, c.versions[name]); err != nil || !c.redacted[name] {
		return err
	}
	if _, err := target.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := target.Truncate(0); err != nil {
		return err
	}
	raw, _ := RawText(source)
	_, err = io.Copy(target, redact.NewReader(raw))
	return err
}

// link copies a link if what it leads to was copied.
func (c *Copy) link(name string) error {
	target, _, unreachable := c.from.locate(name)
	if _, absent := os.Lstat(filepath.Join(c.root.Name(), target)); unreachable == nil && absent == nil {
		relative, err := filepath.Rel(path.Dir(name), target)
		c.links[name] = relative
		return errors.Join(err, os.Symlink(relative, filepath.Join(c.root.Name(), name)))
	}
	return nil
}
