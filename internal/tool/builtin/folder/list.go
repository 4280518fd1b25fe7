package folder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/internal/tool/builtin/git"
)

// File is a regular file or a link.
type File struct {
	Path string
	Info fs.FileInfo
}

// zone is a subfolder, with all that is under it, for which one repository says what is ignored.
type zone struct {
	dir string
	// tree is nil where nothing is ignored.
	tree *git.Tree
	// ignored is set for a nested repository that the outer repository ignores.
	ignored bool
}

// zoneOf gives the zone that a subfolder is in.
func (f *Folder) zoneOf(ctx context.Context, dir string) (outer zone, err error) {
	if known, ok := f.zones[dir]; ok {
		return known, nil
	}
	absolute := filepath.Join(f.dir, dir)
	tree, begins := git.At(absolute)
	if dir == "." {
		tree, begins, err = git.Around(ctx, absolute)
	} else {
		outer, err = f.zoneOf(ctx, path.Dir(dir))
	}
	if err == nil && !begins && outer.tree == nil && f.has(path.Join(dir, ".gitignore")) {
		tree, err = f.loose(absolute)
		begins = true
	}
	found := outer
	if err == nil && begins && !outer.ignored {
		found = zone{dir: dir, tree: &tree}
		if outer.tree != nil {
			var ignored map[string]bool
			ignored, err = outer.tree.Ignored(ctx, []string{under(outer.dir, dir)})
			found.ignored = len(ignored) > 0
		}
	}
	if err == nil {
		f.zones[dir] = found
	}
	return found, err
}

func (f *Folder) has(name string) bool {
	_, err := f.root.Lstat(name)
	return err == nil
}

func (f *Folder) loose(dir string) (tree git.Tree, err error) {
	if f.scratch == "" {
		if f.scratch, err = os.MkdirTemp("", "agentfleet-git-"); err != nil {
			return tree, err
		}
	}
	return git.Loose(dir, f.scratch)
}

// Files lists the regular files that an agent may see at or under a path, in order.
func (f *Folder) Files(ctx context.Context, given string) ([]File, error) {
	files, err := f.filesAndLinks(ctx, given)
	return slices.DeleteFunc(files, func(file File) bool { return !file.Info.Mode().IsRegular() }), err
}

func (f *Folder) filesAndLinks(ctx context.Context, given string) ([]File, error) {
	name, info, err := f.locate(given)
	if err != nil {
		return nil, err
	}
	l := listing{Folder: f, plainDirs: map[string]bool{}}
	if info.IsDir() {
		err = l.add(ctx, name, name)
	} else {
		err = l.add(ctx, path.Dir(name), name)
	}
	slices.SortFunc(l.files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return l.files, err
}

type listing struct {
	*Folder
	files []File
	// plainDirs says of a subfolder whether it is reached without links.
	plainDirs map[string]bool
}

// add lists the files at wanted, which is either the subfolder dir or one file in it.
func (l *listing) add(ctx context.Context, dir, wanted string) error {
	names, err := l.candidates(ctx, dir, wanted)
	if err != nil {
		return err
	}
	for _, name := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if Hidden(name) || !l.plain(path.Dir(name)) {
			continue
		}
		switch info, err := os.Lstat(filepath.Join(l.dir, name)); {
		case err != nil: // Git still lists a file that is deleted.
		case info.IsDir() && name != dir:
			if err := l.add(ctx, name, name); err != nil {
				return err
			}
		case info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink:
			l.files = append(l.files, File{name, info})
		}
	}
	return nil
}

// candidates names files that are not ignored, and subfolders that are yet to be looked into.
func (l *listing) candidates(ctx context.Context, dir, wanted string) (names []string, err error) {
	z, err := l.zoneOf(ctx, dir)
	switch {
	case err != nil || z.ignored:
		return nil, err
	case z.tree != nil:
		names, err = z.tree.Files(ctx, under(z.dir, wanted))
		for i, name := range names {
			names[i] = path.Join(z.dir, name)
		}
		return l.withoutRepeats(names), err
	case wanted != dir:
		return []string{wanted}, nil
	}
	entries, err := os.ReadDir(filepath.Join(l.dir, dir))
	if errors.Is(err, fs.ErrPermission) && dir != "." {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, path.Join(dir, entry.Name()))
	}
	return names, err
}

// withoutRepeats drops what git names twice: a file in conflict, and a folder whose files it names too,
// as it does when the folder has replaced a tracked file.
func (l *listing) withoutRepeats(names []string) []string {
	slices.Sort(names)
	parents := map[string]bool{}
	for _, name := range names {
		for dir := path.Dir(name); dir != "." && !parents[dir]; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		if !parents[name] {
			return false
		}
		info, err := l.root.Lstat(name)
		return err == nil && info.IsDir()
	})
}

// plain is false where a tracked folder has been replaced by a link, which may lead to hidden files.
func (l *listing) plain(dir string) bool {
	is, known := l.plainDirs[dir]
	if !known {
		info, err := l.root.Lstat(dir)
		is = dir == "." || err == nil && info.IsDir() && l.plain(path.Dir(dir))
		l.plainDirs[dir] = is
	}
	return is
}
