package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"agentfleet/internal/text/redact"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

const (
	// A result keeps the start of a command's output, where compilers report, and more of its end, where test runners do.
	firstBytes, lastBytes = 4 << 10, 8 << 10
	// searchedBytes is searched for secrets before the output is cut, so that the cut halves none.
	searchedBytes = 64 << 10
	exitNotFound  = 127
)

// Check runs the writable repository's check on a fresh checkout of the tree that the store has. Nothing that an agent's
// commands have left is there, and nothing that the check writes is kept.
func (c *Checkouts) Check(ctx context.Context) (protocol.CheckResult, error) {
	name, _ := c.toolbox.WritableRepository()
	installation, err := c.Installation(ctx, name)
	if err != nil {
		return protocol.CheckResult{}, err
	}
	select {
	case c.cache.checks <- struct{}{}:
		defer func() { <-c.cache.checks }()
	case <-ctx.Done():
		return protocol.CheckResult{}, context.Cause(ctx)
	}
	result, err := c.check(ctx, c.sources[name], c.edit, sandbox.Isolation{Installed: installation.Files, Home: installation.Home})
	return result, lacking(ctx, name, err)
}

func (c *Checkouts) check(ctx context.Context, s *source, edit protocol.Edit, isolation sandbox.Isolation) (protocol.CheckResult, error) {
	scratch, err := c.scratch(ctx)
	if err != nil {
		return protocol.CheckResult{}, err
	}
	defer sandbox.Remove(scratch)
	if _, err := s.mirror.borrow(ctx, filepath.Join(scratch, ".git"), filepath.Join(scratch, s.name), edit); err != nil {
		return protocol.CheckResult{}, err
	}
	result, err := s.runIsolated(ctx, scratch, s.Check, isolation, redact.Credentials)
	result.Tree = edit.Tree
	return result, err
}

// runIsolated runs a command in the checkout that is in scratch. A command that fails or times out is no error.
func (s *source) runIsolated(
	ctx context.Context, scratch string, args []string, isolation sandbox.Isolation, hide func(string) string,
) (protocol.CheckResult, error) {
	script := "exec 2>&1; exec"
	for _, arg := range args {
		script += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	dir, start := filepath.Join(scratch, s.name), time.Now()
	isolation.Toolchain = s.Toolchain
	command := sandbox.Command{Script: script, Dir: dir, Writable: []string{dir}, Scratch: scratch, Isolation: &isolation}
	ran, err := sandbox.Run(ctx, command, process.Limits{Timeout: s.Timeout, OutputBytes: searchedBytes})
	result := protocol.CheckResult{Command: args, DurationMS: time.Since(start).Milliseconds(), Output: excerpt(&ran.Stdout, hide)}
	switch {
	case ctx.Err() != nil || err != nil && !errors.Is(err, tool.ErrCutOff):
		return result, cmp.Or(context.Cause(ctx), err)
	case err != nil && time.Since(start) >= s.Timeout:
		result.Ending = fmt.Sprintf("did not end within its timeout of %s", s.Timeout)
	case err != nil:
		result.Ending = "was killed"
	case ran.ExitCode == exitNotFound:
		result.Ending = fmt.Sprintf("failed with exit code %d, for a program that is not installed in the system's folders or under toolchain", ran.ExitCode)
	case ran.ExitCode != 0:
		result.Ending = fmt.Sprintf("failed with exit code %d", ran.ExitCode)
	default:
		result.Passed, result.Ending = true, "passed"
	}
	return result, nil
}

func excerpt(output *process.Output, hide func(string) string) string {
	start := hide(string(output.Start))
	if end := start; output.Cut || len(start) > firstBytes+lastBytes {
		if output.Cut {
			end = hide(output.End())
		}
		start = start[:min(len(start), firstBytes)] + "\n[the middle of the output is left out]\n" + end[max(0, len(end)-lastBytes):]
	}
	return strings.TrimSpace(strings.ToValidUTF8(start, ""))
}
