// Package landmark tells whether a worker's folder is the one that the dispatcher saw at the same path. It allows for
// a clone that is shallow or some commits behind, and for a copy of the files without .git.
package landmark

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/protocol"
)

const (
	// commitsBack bounds the walk through a long history, and so how far behind a worker's clone may be.
	commitsBack = 2000
	mostTracked = 20
	gitTimeout  = 10 * time.Second

	// OwnPrefix starts the names of the hidden files that agentfleet puts in a writable folder, such as locks.
	// A folder with one is in use, so it is not empty by mistake.
	OwnPrefix = ".env.agentfleet-"
)

// fillers are what a folder may hold and still be empty.
var fillers = []string{".git", ".agentfleet", ".gitkeep", ".keep", ".DS_Store", "lost+found"}

// Of records some files and a commit by which a folder can be recognised. Without git, it records only that there are files.
func Of(ctx context.Context, dir string) (marks protocol.Landmarks) {
	marks.HasFiles = HasFiles(dir)
	for name := range strings.SplitSeq(git(ctx, dir, "", "ls-tree", "-z", "--name-only", "HEAD"), "\x00") {
		if name != "" && len(marks.Tracked) < mostTracked && !slices.Contains(fillers, name) && has(dir, name) {
			marks.Tracked = append(marks.Tracked, name)
		}
	}
	// A folder with no tracked file, such as one for output, is no part of the repository around it.
	if (marks.Tracked != nil || has(dir, ".git")) && isWholeClone(ctx, dir) {
		history := git(ctx, dir, "", "rev-list", "--first-parent", "--max-count="+strconv.Itoa(commitsBack), "HEAD", "--")
		if commits := strings.Fields(history); len(commits) > 0 {
			marks.Commit = commits[len(commits)-1]
		}
	}
	return marks
}

// Check says how a folder that exists differs from a resource's landmarks, in words that follow "the folder".
func Check(ctx context.Context, resource protocol.Resource) error {
	dir, marks := resource.Path, resource.Landmarks
	// There is nothing to read in an empty folder, unless it is a repository that has only history.
	if wantsFiles := marks.HasFiles || !resource.Writable && marks.Commit == ""; wantsFiles && len(someNames(dir)) == 0 {
		return errors.New("is empty")
	}
	if marks.Commit != "" {
		switch answer := git(ctx, dir, marks.Commit+"\n", "cat-file", "--batch-check"); {
		case strings.HasPrefix(answer, marks.Commit+" commit"):
			return nil
		case answer != "" && has(dir, ".git") && isWholeClone(ctx, dir):
			return errors.New("holds another repository than the one that the work was started on, which has the commit " + marks.Commit)
		}
	}
	const other = "is not the repository that the work was started on; it lacks "
	absent := slices.DeleteFunc(slices.Clone(marks.Tracked), func(name string) bool { return has(dir, name) })
	switch {
	case resource.Writable && has(dir, ".git"):
		// The work itself may have removed the files.
	case 2*len(absent) > len(marks.Tracked):
		return errors.New(other + strings.Join(absent, ", "))
	case marks.Commit != "" && marks.Tracked == nil && !has(dir, ".git"):
		return errors.New(other + ".git")
	}
	return nil
}

// HasFiles reports whether a folder has files other than agentfleet's own.
func HasFiles(dir string) bool {
	return slices.ContainsFunc(someNames(dir), func(name string) bool { return !strings.HasPrefix(name, OwnPrefix) })
}

// someNames lists the start of a folder, without the fillers.
func someNames(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	const enough = 100
	names, _ := folder.Readdirnames(enough) // An error leaves the names that were read.
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(fillers, name) })
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

func isWholeClone(ctx context.Context, dir string) bool {
	return git(ctx, dir, "", "rev-parse", "--is-shallow-repository") == "false\n"
}

// git gives nothing if the command fails. These commands only read objects, so no repository's settings can
// run a program, and its owner does not matter. With no protocol allowed, a partial clone fetches nothing.
func git(ctx context.Context, dir, stdin string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	//nolint:gosec // The arguments are this package's own.
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "safe.directory=*", "-c", "core.fsmonitor="}, args...)...)
	command.Dir, command.Stdin = dir, strings.NewReader(stdin)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1"}
	output, err := command.Output()
	if err != nil {
		return ""
	}
	return string(output)
}
