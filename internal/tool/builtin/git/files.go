package git

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Files lists what is at or under a path and is not ignored. It may name files that are gone, and it names
// a nested repository without entering it.
func (t Tree) Files(ctx context.Context, under string) ([]string, error) {
	return t.list(ctx, Command{Args: append([]string{"ls-files", "-z", "--cached", "--others", "--exclude-standard"}, pathspecs([]string{under})...)})
}

// Ignored gives those of the paths that git ignores, or would if they existed. It never ignores a tracked file.
func (t Tree) Ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	if t.rules != nil {
		return t.rules.Ignored(ctx, paths)
	}
	asked := map[string][]string{}
	var question strings.Builder
	for _, name := range paths {
		// The ./ keeps a name that starts with a colon from being read as pathspec magic.
		key := "./" + t.upToLink(name)
		asked[key] = append(asked[key], name)
		question.WriteString(key + "\x00")
	}
	// Without --no-index, git would scan the whole index for each path.
	matched, err := t.list(ctx, Command{Args: []string{"check-ignore", "-z", "--stdin", "--no-index"}, Stdin: question.String(), MayFindNothing: true})
	if err != nil || len(matched) == 0 {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, key := range matched {
		for _, name := range asked[key] {
			ignored[name] = true
		}
	}
	tracked, err := t.list(ctx, Command{Args: []string{"ls-files", "-z", "--cached", "--ignored", "--exclude-standard"}})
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
	named, err := t.list(ctx, Command{MayFindNothing: true, Args: []string{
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

// Restore puts paths back as HEAD has them, and removes those that only the index has.
func (t Tree) Restore(ctx context.Context, paths []string) error {
	settings, err := t.withoutFilters(ctx)
	if err == nil {
		_, _, err = t.run(ctx, Command{Args: append([]string{"restore", "--source=HEAD", "--staged", "--worktree"}, pathspecs(paths)...), Settings: settings})
	}
	return err
}

// Pointers says which of the paths have content that is kept outside the repository, and names what keeps it. They need not exist.
func (t Tree) Pointers(ctx context.Context, paths []string) (map[string]string, error) {
	pointers := map[string]string{}
	if len(paths) == 0 {
		return pointers, nil
	}
	// The answer has three items for each path: the path, the attribute and its value.
	answer, _, err := t.run(ctx, Command{Args: []string{"check-attr", "-z", "--stdin", "filter"}, Stdin: strings.Join(paths, "\x00")})
	if err != nil {
		return nil, err
	}
	for item := range slices.Chunk(strings.Split(answer, "\x00"), 3) {
		if len(item) == 3 && item[2] != "unspecified" && item[2] != "unset" && item[2] != "" {
			pointers[item[0]] = "git's filter " + item[2]
		}
	}
	entries, err := t.list(ctx, Command{Args: []string{"ls-files", "-z", "--stage"}})
	submodules := map[string]bool{}
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, submoduleMode) {
			submodules[name] = true
		}
	}
	for _, name := range paths {
		for at := name; at != "."; at = path.Dir(at) {
			if submodules[at] {
				pointers[name] = "the submodule " + at
			}
		}
	}
	return pointers, err
}

const submoduleMode = "160000 "
