package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/redact"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/process"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

const (
	// A result keeps the start of a command's output, where compilers report, and more of its end, where test runners do.
	firstBytes, lastBytes = 4 << 10, 8 << 10
	// searchedBytes is searched for secrets before the output is cut, so that the cut halves none.
	searchedBytes = 64 << 10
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
	checkout, err := s.mirror.borrow(ctx, filepath.Join(scratch, ".git"), filepath.Join(scratch, s.name), edit)
	if err != nil {
		return protocol.CheckResult{}, err
	}
	hidden, err := checkout.hiddenText(ctx)
	if err != nil {
		return protocol.CheckResult{}, err
	}
	result, err := s.runIsolated(ctx, scratch, s.Check, isolation, hidden.Replace)
	result.Tree = edit.Tree
	return result, err
}

// hiddenText replaces the lines and values of the committed files that agents may not read, such as .env. The check needs
// those files, and an agent's test could print them.
func (c clone) hiddenText(ctx context.Context) (*strings.Replacer, error) {
	const shortest, largestFile = 8, 64 << 10
	names, err := c.git("ls-files", "-z").List(ctx)
	var pairs []string
	for _, name := range names {
		file := filepath.Join(c.files, name)
		if !folder.Hidden(name) {
			continue
		}
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > largestFile {
			continue
		}
		content, _ := os.ReadFile(file) // A file that cannot be read cannot be printed.
		for line := range strings.Lines(string(content)) {
			for _, text := range []string{line, line[strings.IndexAny(line, "=:")+1:]} {
				if text = strings.Trim(text, " \t\r\n\"',"); len(text) >= shortest {
					pairs = append(pairs, text, redact.Marker("hidden-file"))
				}
			}
		}
	}
	return strings.NewReplacer(pairs...), err
}

// runIsolated runs a command in the checkout that is in scratch. A command that fails or times out is no error.
// hide takes out of its output the secrets that no rule would find.
func (s *source) runIsolated(
	ctx context.Context, scratch string, args []string, isolation sandbox.Isolation, hide func(string) string,
) (protocol.CheckResult, error) {
	dir, start := filepath.Join(scratch, s.name), time.Now()
	isolation.Toolchain = s.Toolchain
	command := sandbox.Command{Script: "exec 2>&1; exec " + humanize.Command(args), Dir: dir, Writable: []string{dir}, Scratch: scratch, Isolation: &isolation}
	ran, err := sandbox.Run(ctx, command, process.Limits{Timeout: s.Timeout, OutputBytes: searchedBytes})
	result := protocol.CheckResult{Command: args, DurationMS: time.Since(start).Milliseconds(), Output: excerpt(&ran.Stdout, hide)}
	switch {
	case ctx.Err() != nil || err != nil && !errors.Is(err, tool.ErrCutOff):
		return result, cmp.Or(context.Cause(ctx), err)
	case err != nil && time.Since(start) >= s.Timeout:
		result.Ending = fmt.Sprintf("did not end within its timeout of %s", s.Timeout)
	case err != nil:
		result.Ending = "was killed"
	case ran.ExitCode != 0:
		result.Ending = fmt.Sprintf("failed with exit code %d", ran.ExitCode)
	default:
		result.Passed, result.Ending = true, "passed"
	}
	return result, nil
}

func excerpt(output *process.Output, hide func(string) string) string {
	start := redact.Credentials(hide(string(output.Start)))
	if end := start; output.Cut || len(start) > firstBytes+lastBytes {
		if output.Cut {
			end = redact.Credentials(hide(output.End()))
		}
		start = start[:min(len(start), firstBytes)] + "\n[the middle of the output is left out]\n" + end[max(0, len(end)-lastBytes):]
	}
	return strings.TrimSpace(strings.ToValidUTF8(start, ""))
}
