// Package git asks the git program about a folder, without letting a repository's settings run anything.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
)

const (
	timeout = time.Minute
	// listBytes limits a list of paths to about two million.
	listBytes = 128 << 20
)

// Tree is a folder in a working tree. The paths that its methods take and give start from that folder.
type Tree struct{ gitDir, top, dir string }

// At is the working tree whose top is dir.
func At(dir string) (Tree, bool) {
	gitDir := filepath.Join(dir, ".git")
	_, err := os.Lstat(gitDir)
	return Tree{gitDir: gitDir, top: dir, dir: dir}, err == nil
}

// Around finds the working tree that holds dir. A folder that its repository ignores is no part of it.
func Around(ctx context.Context, dir string) (Tree, bool, error) {
	tree, found := At(dir)
	if found {
		return tree, true, nil
	}
	for !found && filepath.Dir(tree.top) != tree.top {
		tree, found = At(filepath.Dir(tree.top))
	}
	if !found {
		return Tree{}, false, nil
	}
	below, err := filepath.Rel(tree.top, dir)
	if err != nil {
		return Tree{}, false, err
	}
	ignored, err := tree.Ignored(ctx, []string{filepath.ToSlash(below)})
	tree.dir = dir
	return tree, len(ignored) == 0, err
}

// Loose lets git read the .gitignore files of a folder that is in no repository. It fills the empty
// folder scratch with a repository that has no files.
func Loose(dir, scratch string) (Tree, error) {
	return Tree{gitDir: scratch, top: dir, dir: dir}, errors.Join(
		os.MkdirAll(filepath.Join(scratch, "objects"), 0o700),
		os.MkdirAll(filepath.Join(scratch, "refs"), 0o700),
		os.WriteFile(filepath.Join(scratch, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
	)
}

type setting struct{ key, value string }

// safeSettings overrides the settings by which reading a repository runs a program, writes or looks elsewhere.
var safeSettings = []setting{
	{"core.fsmonitor", ""},
	{"diff.autoRefreshIndex", "false"},
	{"log.follow", "false"},
	{"log.showSignature", "false"},
	{"credential.helper", ""},
	{"core.quotePath", "false"},
}

// call is one run of git.
type call struct {
	args     []string
	settings []setting
	stdin    string
	// cutAt is the size at which output is cut. If it is zero, too much output is an error.
	cutAt int
	// mayFindNothing accepts exit code 1, by which some commands report that they found nothing.
	mayFindNothing bool
}

func (t Tree) run(ctx context.Context, c call) (output string, cut bool, err error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return "", false, &tool.MissingError{Message: "git is missing on this worker; install it on the PATH"}
	}
	// The user's own settings are read, since they say what is ignored. No transport is allowed, so not even a partial clone fetches.
	env := append(process.Environment(os.Getenv, "XDG_CONFIG_HOME"),
		"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	settings := slices.Concat(safeSettings, c.settings)
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	env = append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(len(settings)))
	// Naming the repository overrides core.worktree, and skips git's check of who owns it. A git that is too
	// old to take settings from the environment stops at --config-env.
	args := append([]string{
		"git", "--no-pager", "--git-dir=" + t.gitDir, "--work-tree=" + t.top, "--config-env=core.fsmonitor=GIT_CONFIG_VALUE_0",
	}, c.args...)
	limits := process.Limits{Timeout: timeout, OutputBytes: cmp.Or(c.cutAt, listBytes)}
	result, err := process.Run(ctx, process.Spec{Path: program, Args: args, Dir: t.dir, Env: env}, []byte(c.stdin), limits)
	complaint, _, _ := strings.Cut(strings.ToValidUTF8(string(result.Stderr.Start), "?"), "\nusage:")
	switch {
	case err != nil:
		return "", false, fmt.Errorf("git %s: %w", c.args[0], err)
	case strings.HasPrefix(complaint, "unknown option: --config-env"):
		return "", false, &tool.MissingError{Message: "git is too old on this worker; install 2.31 or later"}
	case result.ExitCode != 0 && (result.ExitCode != 1 || !c.mayFindNothing):
		return "", false, fmt.Errorf("git %s: %.1000s", c.args[0], strings.TrimSpace(complaint))
	case result.Stdout.Cut && c.cutAt == 0:
		return "", false, errors.New("there are too many files; name a subfolder")
	}
	return string(result.Stdout.Start), result.Stdout.Cut, nil
}

// list runs a command whose output is items that each end in a zero byte.
func (t Tree) list(ctx context.Context, c call) ([]string, error) {
	output, _, err := t.run(ctx, c)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// line runs a command whose output is one line, or nothing.
func (t Tree) line(ctx context.Context, args ...string) (string, error) {
	output, _, err := t.run(ctx, call{args: args, mayFindNothing: true})
	return strings.TrimSuffix(output, "\n"), err
}

// pathspecs ends a command's options, and takes each path as it is written.
func pathspecs(paths []string) []string {
	specs := []string{"--"}
	for _, path := range paths {
		specs = append(specs, ":(literal)"+path)
	}
	return specs
}
