package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
)

const (
	defaultTimeout = time.Minute
	// listBytes limits a list of paths to about two million.
	listBytes = 128 << 20
)

// Setting overrides one of git's settings. It travels in the environment, so it may hold a secret.
type Setting struct{ Key, Value string }

// safeSettings overrides the settings by which reading a repository runs a program, writes or looks elsewhere.
var safeSettings = []Setting{
	{"core.fsmonitor", ""},
	{"diff.autoRefreshIndex", "false"},
	{"log.follow", "false"},
	{"log.showSignature", "false"},
	{"core.quotePath", "false"},
}

// Command is one run of git.
type Command struct {
	// GitDir is always named, which overrides core.worktree and skips git's check of who owns the repository.
	GitDir string
	// WorkTree and Dir, the folder to run in, may be empty.
	WorkTree, Dir string
	Args          []string
	Settings      []Setting
	// Env adds NAME=VALUE to the basics. No transport is allowed unless it sets GIT_ALLOW_PROTOCOL, so not even a partial clone fetches.
	Env   []string
	Stdin string
	// Timeout is a minute if it is zero.
	Timeout time.Duration
	// CutAt is the size at which output is cut. If it is zero, too much output is an error.
	CutAt int
	// MayFindNothing accepts exit code 1, by which some commands report that they found nothing.
	MayFindNothing bool
}

// Run returns the command's output, and whether that was cut.
func (c Command) Run(ctx context.Context) (output string, cut bool, err error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return "", false, &tool.MissingError{Message: "git is missing on this machine; install it on the PATH"}
	}
	// The user's own settings are read, since they say what is ignored, and how to reach a remote.
	env := slices.Concat(process.Environment(os.Getenv, "XDG_CONFIG_HOME"),
		[]string{"GIT_ALLOW_PROTOCOL=", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0"}, c.Env)
	settings := slices.Concat(safeSettings, c.Settings)
	for i, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.Value))
	}
	env = append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(len(settings)))
	// A git that is too old to take settings from the environment stops at --config-env.
	args := []string{"git", "--no-pager", "--git-dir=" + c.GitDir, "--config-env=core.fsmonitor=GIT_CONFIG_VALUE_0"}
	if c.WorkTree != "" {
		args = append(args, "--work-tree="+c.WorkTree)
	}
	limits := process.Limits{Timeout: cmp.Or(c.Timeout, defaultTimeout), OutputBytes: cmp.Or(c.CutAt, listBytes)}
	result, err := process.Run(ctx, process.Spec{Path: program, Args: append(args, c.Args...), Dir: c.Dir, Env: env}, []byte(c.Stdin), limits)
	complaint, _, _ := strings.Cut(strings.ToValidUTF8(string(result.Stderr.Start), "?"), "\nusage:")
	firstLine, _, _ := strings.Cut(complaint, "\n")
	switch {
	case err != nil:
		return "", false, fmt.Errorf("git %s: %w", c.Args[0], err)
	case strings.HasPrefix(complaint, "unknown option: --config-env"):
		return "", false, &tool.MissingError{Message: "git is too old on this machine; install 2.31 or later"}
	case result.ExitCode != 0 && strings.HasSuffix(strings.TrimSpace(firstLine), "No space left on device"):
		return "", false, fmt.Errorf("git %s: %w", c.Args[0], syscall.ENOSPC)
	case result.ExitCode != 0 && (result.ExitCode != 1 || !c.MayFindNothing):
		return "", false, fmt.Errorf("git %s: %.1000s", c.Args[0], strings.TrimSpace(complaint))
	case result.Stdout.Cut && c.CutAt == 0:
		return "", false, errors.New("there are too many files; name a subfolder")
	}
	return string(result.Stdout.Start), result.Stdout.Cut, nil
}

// List runs a command whose output is items that each end in a zero byte.
func (c Command) List(ctx context.Context) ([]string, error) {
	output, _, err := c.Run(ctx)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// Line runs a command whose output is one line, or nothing.
func (c Command) Line(ctx context.Context) (string, error) {
	output, _, err := c.Run(ctx)
	return strings.TrimSuffix(output, "\n"), err
}
