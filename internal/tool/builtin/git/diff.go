package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// shownBytes leaves room in a tool's output for replacing bytes that are not UTF-8.
	shownBytes = 6 << 20
	// mostSearchedBytes bounds the changed files, which are searched whole for credentials.
	mostSearchedBytes = 64 << 20
	// mostWithheld keeps the command line, which names each withheld file, within the system's limit.
	mostWithheld = 2000
)

// DiffRequest chooses changes. Its zero value chooses those that are not staged.
type DiffRequest struct {
	Staged   bool     `json:"staged"`
	Last     int      `json:"last"`
	Commit   string   `json:"commit"`
	Revision string   `json:"revision"`
	Paths    []string `json:"paths"`
	Stat     bool     `json:"stat"`
	Context  *int     `json:"context"`
}

// Diff is what changed.
type Diff struct {
	Text string
	Cut  bool
	// Withheld are changed files that are hidden or ignored. Untracked are new files, which no diff shows.
	Withheld, Untracked []string
}

// Diff compares the folder's files, except those that are hidden or ignored, even in history. It replaces credentials.
func (t Tree) Diff(ctx context.Context, request DiffRequest, hidden func(path string) bool) (diff Diff, err error) {
	sides, ofWorkingFiles, err := t.sides(ctx, request)
	if err != nil {
		return diff, err
	}
	settings, err := t.withoutFilters(ctx)
	if err != nil {
		return diff, err
	}
	// To see whether a submodule is dirty, git would run in it under that repository's own settings.
	command := slices.Concat([]string{
		"diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--ignore-submodules=dirty", "--submodule=short",
		"--src-prefix=a/", "--dst-prefix=b/",
	}, sides)
	paths := pathspecs(request.Paths)
	if len(request.Paths) == 0 {
		paths = append(paths, ".")
	}
	changed, err := t.list(ctx, Command{Args: slices.Concat(command, []string{"--name-only", "--no-renames", "-z"}, paths), Settings: settings})
	if err != nil {
		return diff, err
	}
	ignored, err := t.Ignored(ctx, changed)
	if err != nil {
		return diff, err
	}
	diff.Withheld = slices.DeleteFunc(changed, func(path string) bool { return !hidden(path) && !ignored[path] })
	if len(diff.Withheld) > mostWithheld {
		return diff, fmt.Errorf("more than %d of the changed files are hidden or ignored; choose others with paths", mostWithheld)
	}
	if ofWorkingFiles {
		if diff.Untracked, err = t.list(ctx, Command{Args: append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, paths...)}); err != nil {
			return diff, err
		}
		diff.Untracked = slices.DeleteFunc(diff.Untracked, hidden)
	}
	for _, path := range diff.Withheld {
		paths = append(paths, ":(exclude,literal)"+path)
	}
	diff.Text, diff.Cut, err = t.run(ctx, Command{Args: slices.Concat(command, request.format(), paths), Settings: settings, CutAt: shownBytes})
	if err != nil || request.Stat || diff.Text == "" {
		return diff, err
	}
	everyLine := DiffRequest{Context: new(mostSearchedBytes)}
	whole, cut, err := t.run(ctx, Command{Args: slices.Concat(command, everyLine.format(), paths), Settings: settings, CutAt: mostSearchedBytes})
	if err == nil && cut {
		err = fmt.Errorf("the changed files hold more than %d MiB, which is too much to check for secrets; ask with stat, then for some paths", mostSearchedBytes>>20)
	}
	if err != nil {
		return Diff{}, err
	}
	if diff.Cut {
		// The last, partial line is dropped, since secrets are recognised by whole lines.
		diff.Text = diff.Text[:strings.LastIndexByte(diff.Text, '\n')+1]
	}
	diff.Text = withoutCredentials(diff.Text, whole)
	return diff, nil
}

func (r DiffRequest) format() []string {
	if r.Stat {
		return []string{"--find-renames", "--stat=400", "--stat-graph-width=10"}
	}
	return []string{"--find-renames", "--unified=" + strconv.Itoa(*cmp.Or(r.Context, new(3)))}
}

// sides gives the arguments that say what is compared with what.
func (t Tree) sides(ctx context.Context, r DiffRequest) (sides []string, ofWorkingFiles bool, err error) {
	ofCommits, isRange := r.Last > 0 || r.Commit != "", strings.Contains(r.Revision, "..")
	switch {
	case r.Staged && (ofCommits || isRange), r.Revision != "" && (r.Commit != "" || ofCommits && isRange):
		return nil, false, errors.New("give only one of staged, last, commit and revision")
	case ofCommits:
		sides, err = t.span(ctx, cmp.Or(r.Commit, r.Revision, "HEAD"), max(r.Last, 1))
		return sides, false, err
	case r.Staged:
		sides = []string{"--cached"}
	}
	if r.Revision != "" {
		var revision string
		revision, err = t.revision(ctx, r.Revision)
		sides = append(sides, revision)
	}
	return sides, !r.Staged && !isRange, err
}

// withoutFilters turns off the programs that git would pass working files through. Git has no single setting for that.
func (t Tree) withoutFilters(ctx context.Context) ([]Setting, error) {
	keys, err := t.list(ctx, Command{Args: []string{"config", "-z", "--name-only", "--get-regexp", `^filter\.`}, MayFindNothing: true})
	settings := []Setting{{"core.hooksPath", "/dev/null"}}
	for _, key := range keys {
		settings = append(settings, Setting{key, ""})
	}
	return settings, err
}
