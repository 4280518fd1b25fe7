package repository

import (
	"cmp"
	"context"
	"fmt"

	"agentfleet/config"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

// Try asks a repository for its ref, and says what it found. It fetches and changes nothing.
func Try(ctx context.Context, source protocol.Git, getenv func(string) string) (found string, _ error) {
	pinned := objectID.MatchString(source.Ref)
	if pinned {
		// Pin would take the commit's id without asking the remote.
		source.Ref = ""
	}
	remote, err := NewRemote(&source, getenv)
	if err != nil {
		return "", err
	}
	base, err := remote.Pin(ctx)
	if pinned {
		return source.Remote + " answers; its commit was not looked for", err
	}
	return fmt.Sprintf("%s of %s is at %.12s", cmp.Or(base.Branch, source.Ref, "HEAD"), source.Remote, base.Commit), err
}

// Try also looks for the variables and the toolchain that a resource's commands need on a worker, but does not run them.
func (c *Checkouts) Try(ctx context.Context, name string) (found string, _ error) {
	git := c.toolbox.Resources[name].Git
	found, err := Try(ctx, *git, c.cache.getenv)
	return found, cmp.Or(err, config.CheckVariables(git.Env, c.cache.getenv), c.checkToolchain(git))
}

// TryIsolation runs a command that does nothing, as a checkout's commands are run.
func (c *Checkouts) TryIsolation(ctx context.Context) error {
	scratch, err := c.scratch(ctx)
	if err != nil {
		return fmt.Errorf("%w; set worker.cache_dir to a folder that the worker may write to", err)
	}
	return sandbox.CheckIsolation(ctx, scratch)
}
