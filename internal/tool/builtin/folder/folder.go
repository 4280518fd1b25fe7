// Package folder is a resource as an agent sees it: secrets, agentfleet's state and what git ignores are hidden,
// and no path leads outside. Paths start from the resource's top and use slashes.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/git"
	"agentfleet/protocol"
)

// Folder is a resource, opened for one use of a tool. It is not safe for concurrent use.
type Folder struct {
	// Name and Writable are the resource's.
	Name     string
	Writable bool
	// dir is the path with links resolved, and configured is the path as the toolbox has it.
	dir, configured string
	root            *os.Root
	toolbox         *protocol.Toolbox
	// zones caches zoneOf.
	zones map[string]zone
	// scratch holds an empty repository, through which git reads a .gitignore that is in no repository.
	scratch string
	// base is set in a checkout. It is the working tree of the base commit, whose rules no edit can change.
	base *git.Tree
}

// OpenCheckout opens a git resource. shownAs is the absolute path at which commands see it.
func OpenCheckout(toolbox *protocol.Toolbox, name string, checkout tool.Checkout, shownAs string) (f *Folder, err error) {
	base, _ := git.At(checkout.Base)
	f = &Folder{
		Name: name, Writable: toolbox.Resources[name].Writable, dir: checkout.Dir, configured: shownAs, toolbox: toolbox, zones: map[string]zone{}, base: &base,
	}
	f.root, err = os.OpenRoot(f.dir)
	return f, err
}

// IsCheckout reports whether the folder is private to a run, so that its changes reach nobody until a person applies them.
func (f *Folder) IsCheckout() bool { return f.base != nil }

// Open opens one of a toolbox's resources.
func Open(toolbox *protocol.Toolbox, name string) (*Folder, error) {
	resource := toolbox.Resources[name]
	f := &Folder{Name: name, Writable: resource.Writable, configured: resource.Path, toolbox: toolbox, zones: map[string]zone{}}
	err := errors.New("its path is not absolute")
	if filepath.IsAbs(resource.Path) {
		f.dir, err = filepath.EvalSymlinks(resource.Path)
	}
	if err == nil {
		f.root, err = os.OpenRoot(f.dir)
	}
	if err != nil {
		return nil, &tool.MissingError{Message: fmt.Sprintf(
			"the folder %s of the resource %s cannot be opened on this worker (%v); put it there, or correct its path in tools.yaml",
			resource.Path, name, cause(err))}
	}
	return f, nil
}

// Close releases the folder.
func (f *Folder) Close() error { return errors.Join(f.root.Close(), os.RemoveAll(f.scratch)) }

// Repository gives the working tree that the folder is in.
func (f *Folder) Repository(ctx context.Context) (git.Tree, error) {
	tree, found, err := git.Around(ctx, f.dir)
	if err == nil && !found {
		err = fmt.Errorf("the folder %s is not part of a git repository", f.Name)
	}
	if f.IsCheckout() {
		tree = tree.IgnoringAs(*f.base)
	}
	return tree, err
}

// Clean puts a path that a model gave in canonical form, without looking at the disk. It refuses one that
// leaves the folder or has a hidden name. An empty path is the top.
func (f *Folder) Clean(given string) (string, error) {
	name := filepath.Clean(given)
	for _, top := range []string{f.dir, f.configured} {
		if below, inside := within(top, name); inside {
			name = below
		}
	}
	switch {
	case !filepath.IsLocal(name) || strings.ContainsRune(name, 0):
		return "", fmt.Errorf("%q is outside the folder %s; give a path from its top, such as src/main.go", given, f.Name)
	case Hidden(filepath.ToSlash(name)):
		return "", hiddenError(given)
	}
	return filepath.ToSlash(name), nil
}

func within(top, name string) (below string, inside bool) {
	below, err := filepath.Rel(top, name)
	return below, err == nil && filepath.IsLocal(below)
}

func hiddenError(name string) error {
	return fmt.Errorf("%q is hidden from agents, as are all credential files, .env files, .git, .agentfleet and what git ignores", name)
}

// locate follows the links in a path, and refuses it if they lead outside or to a hidden name.
func (f *Folder) locate(given string) (string, fs.FileInfo, error) {
	name, err := f.Clean(given)
	if err != nil {
		return "", nil, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(f.dir, name))
	if err != nil {
		return "", nil, fmt.Errorf("%q: %w", given, cause(err))
	}
	name, inside := within(f.dir, target)
	switch name = filepath.ToSlash(name); {
	case !inside:
		return "", nil, fmt.Errorf("%q is a link that leads outside the folder %s", given, f.Name)
	case Hidden(name):
		return "", nil, hiddenError(given)
	}
	info, err := f.root.Lstat(name)
	return name, info, err
}

// Find gives the file at a path, if an agent may read it.
func (f *Folder) Find(ctx context.Context, given string) (File, error) {
	name, info, err := f.locate(given)
	switch {
	case err != nil:
		return File{}, err
	case info.IsDir():
		return File{}, fmt.Errorf("%q is a folder; list it to see its files", given)
	case !info.Mode().IsRegular():
		return File{}, fmt.Errorf("%q is a pipe, a socket or a device, not a file", given)
	}
	files, err := f.Files(ctx, given)
	if err != nil {
		return File{}, err
	}
	if len(files) != 1 || files[0].Path != name {
		return File{}, hiddenError(given)
	}
	return files[0], nil
}

// Read opens a file that Find or Files gave.
func (f *Folder) Read(file File) (*os.File, error) { return openSame(f.root, file) }

// openSame opens a listed file. It neither blocks on a pipe nor follows a link that has taken the file's place.
// If another step has just saved the file, it opens the new version.
func openSame(root *os.Root, file File) (*os.File, error) {
	const tries = 10
	for range tries {
		opened, err := root.OpenFile(file.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", file.Path, cause(err))
		}
		if info, err := opened.Stat(); err == nil && info.Mode().IsRegular() && os.SameFile(info, file.Info) {
			return opened, nil
		}
		_ = opened.Close()
		if file.Info, err = root.Lstat(file.Path); err != nil {
			return nil, fmt.Errorf("%q: %w", file.Path, cause(err))
		}
	}
	return nil, fmt.Errorf("%q was replaced while it was being read; try again", file.Path)
}

// cause strips the system call and the worker's absolute path from an error.
func cause(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}

// under makes a path relative to dir, which is one of its parent folders.
func under(dir, name string) string {
	if dir == name {
		return "."
	}
	return path.Clean(strings.TrimPrefix(name, dir+"/"))
}
