package repository

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

// Checkouts implements tool.Checkouts for one attempt of a step. It is not safe for concurrent use.
type Checkouts struct {
	cache   *Cache
	toolbox *protocol.Toolbox
	sources map[string]*source
	// held lists the entries in use, and own is the one that holds this step's own files.
	held []*entry
	own  *entry
	// edit is the writable repository as the store has it.
	edit protocol.Edit
	// private is nil until the step needs files of its own. current says that they are those of edit.
	private *clone
	current bool
	// lent is set from when a tool gets the private files to change, until Capture.
	lent bool
	// captured is the tree that Capture last gave. The private files have it, whether or not it was saved.
	captured string
}

// source is a git resource whose base commit is in the cache.
type source struct {
	name string
	*protocol.Git
	writable bool
	mirror   *mirror
	// files is the base commit's working tree, which all runs read.
	files string
	// installed is nil until it is needed.
	installed *entry
}

// Checkouts returns the checkouts of a toolbox's git resources. The caller closes them.
func (c *Cache) Checkouts(toolbox *protocol.Toolbox) *Checkouts {
	return &Checkouts{cache: c, toolbox: toolbox, sources: map[string]*source{}}
}

// Close removes the step's own files.
func (c *Checkouts) Close() { release(c.held...) }

// Use says how the store has the writable repository now.
func (c *Checkouts) Use(edit protocol.Edit) {
	if edit.Tree != c.edit.Tree {
		c.current = edit.Tree != "" && edit.Tree == c.captured
	}
	c.edit, c.captured = edit, ""
}

// lacking words the failure of something that every ticket needs, so that the work is paused.
func lacking(ctx context.Context, name string, err error) error {
	if _, missing := errors.AsType[*tool.MissingError](err); err == nil || missing {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return &tool.MissingError{Message: fmt.Sprintf("the resource %s: %v", name, err)}
}

func (c *Checkouts) source(ctx context.Context, name string) (_ *source, err error) {
	if known := c.sources[name]; known != nil {
		return known, nil
	}
	defer func() { err = lacking(ctx, name, err) }()
	resource := c.toolbox.Resources[name]
	remote, err := NewRemote(resource.Git, c.cache.getenv)
	if err != nil {
		return nil, err
	}
	s := &source{name: name, Git: resource.Git, writable: resource.Writable}
	s.mirror, err = c.cache.mirror(ctx, remote)
	if c.held = append(c.held, s.mirror.entry); err != nil {
		return nil, err
	}
	files, err := c.cache.use(ctx, "files", s.Remote, s.Base.Commit)
	if c.held = append(c.held, files); err != nil {
		return nil, err
	}
	s.files = files.path()
	err = files.build(ctx, func() error {
		if err := s.mirror.checkSize(ctx); err != nil {
			return err
		}
		_, err := s.mirror.borrow(ctx, files.path(".git"), files.path(), protocol.Edit{})
		return err
	})
	if err == nil {
		c.sources[name] = s
	}
	return s, err
}

// scratch makes a folder that lasts until Close at the latest.
func (c *Checkouts) scratch(ctx context.Context) (string, error) {
	if c.own == nil {
		own, err := c.cache.scratch(ctx)
		if err != nil {
			return "", err
		}
		c.own, c.held = own, append(c.held, own)
	}
	return os.MkdirTemp(c.own.path(), "")
}

// Open implements tool.Checkouts.
func (c *Checkouts) Open(ctx context.Context, name string, toChange bool) (tool.Checkout, error) {
	s, err := c.source(ctx, name)
	if err != nil {
		return tool.Checkout{}, err
	}
	if !s.writable || !toChange && c.edit.IsEmpty() {
		return tool.Checkout{Dir: s.files, Base: s.files}, nil
	}
	if !c.current {
		if err := c.restore(ctx, s); err != nil {
			return tool.Checkout{}, lacking(ctx, name, fmt.Errorf("the run's checkout cannot be made: %w", err))
		}
	}
	c.lent = c.lent || toChange
	return tool.Checkout{Dir: c.private.files, Base: s.files}, nil
}

// restore makes the private files anew, from what the store has.
func (c *Checkouts) restore(ctx context.Context, s *source) error {
	if c.private != nil {
		sandbox.Remove(c.private.files)
		c.private = nil
	}
	dir, err := c.scratch(ctx)
	if err != nil {
		return err
	}
	private, err := s.mirror.borrow(ctx, filepath.Join(dir, ".git"), dir, c.edit)
	if err == nil {
		c.private, c.current = &private, true
	}
	return err
}
