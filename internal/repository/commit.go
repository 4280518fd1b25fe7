package repository

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"agentfleet/protocol"
)

var (
	// fitsBranch matches the keys that git, shells and URLs all take as they are.
	fitsBranch = regexp.MustCompile(`^\w+([.-]\w+)*$`)
	notPlain   = regexp.MustCompile(`\W+`)
)

// Branch names the branch for a ticket's key. A key that cannot be in a name is respelled, with a hash that keeps it apart from others.
func Branch(key string) string {
	const longest = 100
	name := strings.TrimPrefix(key, "#")
	if !fitsBranch.MatchString(name) || strings.HasSuffix(name, ".lock") || len(name) > longest {
		sum := sha256.Sum256([]byte(key))
		name = strings.TrimLeft(fmt.Sprintf("%.*s-%x", longest, strings.Trim(notPlain.ReplaceAllString(key, "-"), "-"), sum[:3]), "-")
	}
	return "agentfleet/" + name
}

// Commit is a change as one commit on its base, ready to be pushed. The caller closes it.
type Commit struct {
	ID     string
	remote Remote
	mirror *mirror
	clone  clone
	held   []*entry
}

// Commit makes the commit of an edit whose check has passed. The same edit and message always give the same id.
func (c *Cache) Commit(ctx context.Context, remote Remote, edit protocol.Edit, message string) (_ *Commit, err error) {
	commit := &Commit{remote: remote}
	defer func() {
		if err != nil {
			commit.Close()
		}
	}()
	commit.mirror, err = c.mirror(ctx, remote)
	if commit.held = append(commit.held, commit.mirror.entry); err != nil {
		return nil, err
	}
	scratch, err := c.scratch(ctx)
	if commit.held = append(commit.held, scratch); err != nil {
		return nil, err
	}
	if commit.clone, err = commit.mirror.borrow(ctx, scratch.path(), "", edit); err != nil {
		return nil, err
	}
	write := commit.clone.git("commit-tree", "-p", remote.Base.Commit, edit.Tree)
	write.Stdin = message
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		write.Env = append(write.Env, role+"_NAME=agentfleet", role+"_EMAIL=agentfleet@noreply.invalid", fmt.Sprintf("%s_DATE=@%d +0000", role, edit.Check.At.Unix()))
	}
	if commit.ID, err = write.Line(ctx); err != nil {
		return nil, err
	}
	return commit, nil
}

// Close removes the commit, which may be nil, from this machine.
func (c *Commit) Close() {
	if c != nil {
		release(c.held...)
	}
}

// CheckBase refuses a base commit that is no longer on its branch, since a pull request would bring its history back.
func (c *Commit) CheckBase(ctx context.Context) error {
	base := c.remote.Base
	if base.Branch == "" {
		return nil
	}
	head, err := c.remote.Head(ctx, base.Branch)
	if err != nil || head == base.Commit {
		return err
	}
	if head != "" {
		if err := c.mirror.fetch(ctx, c.remote, head); err != nil {
			return err
		}
		if missing, err := c.mirror.run(ctx, "rev-list", "--max-count=1", base.Commit, "^"+head); err != nil || missing == "" {
			return err
		}
	}
	return fmt.Errorf("the base commit %.12s is no longer on the branch %s, so the change would bring other commits with it; run the ticket again", base.Commit, base.Branch)
}

// Push moves a branch to the commit, but only from expected. An empty expected means that the branch must not exist.
func (c *Commit) Push(ctx context.Context, branch, expected string) error {
	args := []string{"push", "--no-verify", "--no-signed", "--no-follow-tags", "--no-recurse-submodules", "--force-with-lease=" + branches + branch + ":" + expected}
	if c.remote.IsLocal() {
		// A repository can be set to update its working tree when the branch that it has checked out is pushed.
		args = append(args, "--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack")
	}
	_, err := c.remote.run(ctx, c.clone.git(append(args, "--", c.remote.Remote, c.ID+":"+branches+branch)...))
	return err
}
