package git

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Files lists what is at or under a path and is not ignored. It may name files that are gone, and it names
// a nested repository without entering it.
func (t Tree) Files(ctx context.Context, under string) ([]string, error) {
	return t.list(ctx, call{args: append([]string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}, pathspecs([]string{under})...)})
}

// Ignored gives those of the paths that git ignores, or would if they existed. It never ignores a tracked file.
func (t Tree) Ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	asked := map[string][]string{}
	var question strings.Builder
	for _, name := range paths {
		// The ./ keeps a name that starts with a colon from being read as pathspec magic.
		key := "./" + t.upToLink(name)
		asked[key] = append(asked[key], name)
		question.WriteString(key + "\x00")
	}
	// Without --no-index, git would scan the whole index for each path.
	matched, err := t.list(ctx, call{args: []string{"check-ignore", "-z", "--stdin", "--no-index"}, stdin: question.String(), mayFindNothing: true})
	if err != nil || len(matched) == 0 {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, key := range matched {
		for _, name := range asked[key] {
			ignored[name] = true
		}
	}
	tracked, err := t.list(ctx, call{args: []string{"ls-files", "-z", "--cached", "--ignored", "--exclude-standard"}})
	for _, name := range tracked {
		delete(ignored, name)
	}
	return ignored, err
}

// upToLink shortens a path from the history at a folder that has since become a link, since git refuses paths through links.
func (t Tree) upToLink(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(t.dir, dir)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			name = dir
		}
	}
	return name
}

// Controls gives the absolute paths of the files and folders from which git takes this repository's hooks
// and settings, wherever they are kept. They need not exist.
func (t Tree) Controls(ctx context.Context) ([]string, error) {
	located, err := t.line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	controls := strings.Split(located, "\n")
	hooks, _ := os.ReadDir(controls[0]) // There may be no hooks.
	for _, hook := range hooks {
		controls = append(controls, filepath.Join(controls[0], hook.Name()))
	}
	named, err := t.list(ctx, call{mayFindNothing: true, args: []string{
		"config", "-z", "--type=path", "--get-regexp", `^(core\.(excludesfile|attributesfile|fsmonitor)|include(if\..*)?\.path)$`,
	}})
	for _, entry := range named {
		switch _, value, _ := strings.Cut(entry, "\n"); {
		case filepath.IsAbs(value):
			controls = append(controls, value)
		case value != "":
			controls = append(controls, filepath.Join(t.top, value), filepath.Join(t.gitDir, value))
		}
	}
	for _, control := range controls {
		if target, err := filepath.EvalSymlinks(control); err == nil {
			controls = append(controls, target)
		}
	}
	return controls, err
}
