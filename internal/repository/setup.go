package repository

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/program"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

// The folders of an installation's entry.
const (
	installedDir = "files"
	homeDir      = "home"
)

// quotedBytes is how much of the end of a command's output a pause repeats.
const quotedBytes = 1200

// Installation implements tool.Checkouts. The first to need it on a machine runs the setup and, if the repository is
// writable, the check of the base commit.
func (c *Checkouts) Installation(ctx context.Context, name string) (_ tool.Installation, err error) {
	s, err := c.source(ctx, name)
	if err != nil {
		return tool.Installation{}, err
	}
	defer func() { err = lacking(ctx, name, err) }()
	if s.installed == nil {
		if err := c.checkSandbox(ctx, s); err != nil {
			return tool.Installation{}, err
		}
		// The name is in the key, since builds record the path at which they ran.
		e, err := c.cache.use(ctx, "setup", s.Remote, s.Base.Commit, name, fmt.Sprintf("%q %t", [][]string{s.Setup, s.Check, s.Env, s.Toolchain}, s.writable))
		if c.held = append(c.held, e); err != nil {
			return tool.Installation{}, err
		}
		if err := e.build(ctx, func() error { return c.install(ctx, s, e) }); err != nil {
			return tool.Installation{}, err
		}
		s.installed = e
	}
	scratch, err := c.scratch(ctx)
	return tool.Installation{Files: s.installed.path(installedDir), Home: s.installed.path(homeDir), Scratch: scratch}, err
}

func (c *Checkouts) checkToolchain(git *protocol.Git) error {
	for _, dir := range git.Toolchain {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("its toolchain %s is not a folder on this worker", dir)
		}
		if below, err := filepath.Rel(dir, c.cache.dir); err == nil && filepath.IsLocal(below) {
			return fmt.Errorf("its toolchain %s holds worker.cache_dir, where the other runs' checkouts are; name a folder further down", dir)
		}
	}
	return nil
}

func (c *Checkouts) checkSandbox(ctx context.Context, s *source) error {
	if err := c.checkToolchain(s.Git); err != nil || c.cache.canIsolate.Load() {
		return err
	}
	err := c.TryIsolation(ctx)
	c.cache.canIsolate.Store(err == nil)
	return err
}

func (c *Checkouts) install(ctx context.Context, s *source, e *entry) error {
	if err := os.Mkdir(e.path(homeDir), 0o700); err != nil {
		return err
	}
	if err := c.setUp(ctx, s, e); err != nil || !s.writable {
		return err
	}
	// The check's changes to the home folder are kept, so that every ticket starts with the base commit's build cache.
	result, err := c.check(ctx, s, protocol.Edit{}, sandbox.Isolation{Installed: e.path(installedDir), Home: e.path(homeDir), KeepHome: true})
	if err == nil && !result.Passed {
		err = s.failure("check", result)
	}
	return err
}

func (s *source) failure(what string, result protocol.CheckResult) error {
	message := fmt.Sprintf("its %s, `%s`, %s on the base commit %.12s, before any change. Resume to try it again, or start new work once the commit or tools.yaml is corrected",
		what, humanize.Command(result.Command), result.Ending, s.Base.Commit)
	if strings.Contains(result.Output, "not found") {
		message += fmt.Sprintf(". Commands see only the system's programs; if this one is elsewhere, name the folder that has its bin in tools.yaml, "+
			"like resources: {%s: {git: %q, ..., toolchain: [/opt/node]}}", s.name, s.Remote)
	}
	if result.Output != "" {
		message += ". Its last output:\n" + strings.ToValidUTF8(result.Output[max(0, len(result.Output)-quotedBytes):], "")
	}
	return errors.New(message)
}

// setUp runs the setup in a checkout of the base commit, and keeps what it added. Its changes to the commit's own files,
// such as a lock file, are dropped, since the check must run on the very tree that is pushed.
func (c *Checkouts) setUp(ctx context.Context, s *source, e *entry) error {
	if len(s.Setup) == 0 {
		return os.Mkdir(e.path(installedDir), 0o700)
	}
	variables, err := program.ReadVariables("the setup of "+s.name, s.Env, c.cache.getenv)
	if err != nil {
		return err
	}
	scratch, err := c.scratch(ctx)
	if err != nil {
		return err
	}
	defer sandbox.Remove(scratch)
	checkout, err := s.mirror.borrow(ctx, filepath.Join(scratch, ".git"), filepath.Join(scratch, s.name), protocol.Edit{})
	if err != nil {
		return err
	}
	tracked, err := checkout.git("ls-files", "-z").List(ctx)
	if err != nil {
		return err
	}
	isolation := sandbox.Isolation{Home: e.path(homeDir), KeepHome: true, Network: true, Secrets: variables.Assignments()}
	result, err := s.runIsolated(ctx, scratch, s.Setup, isolation, variables.Redact)
	if err != nil {
		return err
	}
	if !result.Passed {
		return s.failure("setup", result)
	}
	if err := errors.Join(removeFiles(checkout.files, tracked), os.Rename(checkout.files, e.path(installedDir))); err != nil {
		return err
	}
	return blank(e.path(), variables.Spellings())
}

// removeFiles removes files, and the folders that this leaves empty. It follows no link out of dir.
func removeFiles(dir string, names []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		for at := name; at != "." && root.Remove(at) == nil; {
			at = path.Dir(at)
		}
	}
	return nil
}

// blank overwrites secrets in all files under dir, since package managers save them in their settings, logs and lock files.
func blank(dir string, secrets []string) error {
	if len(secrets) == 0 {
		return nil
	}
	return filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		content, err := os.ReadFile(name) //nolint:gosec // The setup has ended, so no link can take the file's place.
		blanked := content
		for _, secret := range secrets {
			blanked = bytes.ReplaceAll(blanked, []byte(secret), bytes.Repeat([]byte("x"), len(secret)))
		}
		if err != nil || bytes.Equal(blanked, content) {
			return err
		}
		return errors.Join(os.Chmod(name, info.Mode()|0o200), os.WriteFile(name, blanked, 0)) //nolint:gosec // As above.
	})
}
