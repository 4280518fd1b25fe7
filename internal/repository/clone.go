package repository

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/tool/builtin/git"
	"agentfleet/protocol"
)

const (
	fetchTimeout = time.Hour
	fetchTries   = 3
	fetchGap     = time.Second
	// localTimeout bounds git's work on the largest checkout, on a busy disk.
	localTimeout = 10 * time.Minute
	// mostFiles and mostBytes are also what shell.run can copy.
	mostFiles = 200_000
	mostBytes = 2 << 30
)

// attributes make a checkout hold the very bytes that git stores, and keep a repository from hiding a text file from diffs.
const attributes = "* -text -ident !eol !working-tree-encoding !diff\n"

// clone is a repository on this machine. Its settings are the same on every machine.
type clone struct {
	gitDir string
	// files is empty if the clone has no working tree.
	files string
	base  string
}

func (c clone) git(args ...string) git.Command {
	return git.Command{
		GitDir: c.gitDir, WorkTree: c.files, Dir: c.files, Args: args, Timeout: localTimeout,
		Env: []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "HOME=" + os.DevNull, "XDG_CONFIG_HOME="},
	}
}

func (c clone) run(ctx context.Context, args ...string) (string, error) {
	return c.git(args...).Line(ctx)
}

// create writes an empty repository, with further files.
func (c clone) create(files map[string]string) error {
	settings := "[core]\nrepositoryformatversion = 1\nautocrlf = false\nexcludesFile =\nattributesFile =\n"
	if len(c.base) > 40 {
		settings += "[extensions]\nobjectFormat = sha256\n"
	}
	files["config"], files["info/attributes"] = settings, attributes
	var errs []error
	for _, dir := range []string{"objects/info", "refs", "info"} {
		errs = append(errs, os.MkdirAll(filepath.Join(c.gitDir, dir), 0o700))
	}
	for name, text := range files {
		errs = append(errs, os.WriteFile(filepath.Join(c.gitDir, name), []byte(text), 0o600))
	}
	return errors.Join(errs...)
}

// mirror holds a remote's objects, which every other clone borrows.
type mirror struct {
	clone
	*entry
}

// mirror fetches the remote's base commit, unless the cache has it. The caller releases the entry, even after an error.
func (c *Cache) mirror(ctx context.Context, remote Remote) (*mirror, error) {
	e, err := c.use(ctx, "objects", remote.Remote)
	m := &mirror{clone{gitDir: e.path(), base: remote.Base.Commit}, e}
	if err == nil {
		err = m.fetch(ctx, remote, m.base)
	}
	return m, err
}

// fetch gets a commit by its id, so that it does not matter where its branch has moved since.
func (m *mirror) fetch(ctx context.Context, remote Remote, commit string) error {
	// The ref is written only once all of the commit's objects are there.
	pin := "refs/pins/" + commit
	has := func() bool {
		_, absent := os.Stat(m.path(pin))
		return absent == nil && sizeOf(m.dir) > 0
	}
	return m.fill(ctx, has, func() (err error) {
		if _, absent := os.Stat(m.path("HEAD")); absent != nil || sizeOf(m.dir) == 0 {
			if err := m.create(map[string]string{"HEAD": "ref: refs/heads/none\n"}); err != nil {
				return err
			}
		}
		fetch := m.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow", "--", remote.Remote, commit+":"+pin)
		fetch.Timeout = fetchTimeout
		for try := 1; ; try++ {
			m.removeLeftovers()
			if _, err = remote.run(ctx, fetch); err == nil {
				return nil
			}
			if try == fetchTries || ctx.Err() != nil {
				return fmt.Errorf("cannot fetch commit %.12s from %s: %w", commit, remote.Remote, err)
			}
			select {
			case <-ctx.Done():
			case <-time.After(fetchGap * time.Duration(try)):
			}
		}
	})
}

// removeLeftovers removes what a fetch that was killed has left. The caller holds the entry's fillLock.
func (m *mirror) removeLeftovers() {
	for _, pattern := range []string{"*.lock", "refs/pins/*.lock", "objects/pack/tmp_*"} {
		names, _ := fs.Glob(os.DirFS(m.gitDir), pattern) // The patterns are well formed.
		for _, name := range names {
			_ = os.Remove(m.path(name))
		}
	}
}

// borrow makes a clone whose HEAD is the base commit, and whose index has an edit's tree. New objects stay in that clone.
func (m *mirror) borrow(ctx context.Context, gitDir, files string, edit protocol.Edit) (clone, error) {
	c := clone{gitDir: gitDir, files: files, base: m.base}
	own := map[string]string{"HEAD": m.base + "\n", "objects/info/alternates": m.path("objects") + "\n"}
	if shallow, err := os.ReadFile(m.path("shallow")); err == nil {
		own["shallow"] = string(shallow)
	}
	if err := c.create(own); err != nil {
		return c, err
	}
	if files != "" {
		if err := os.MkdirAll(files, 0o700); err != nil {
			return c, err
		}
	}
	if _, err := c.run(ctx, "read-tree", m.base); err != nil {
		return c, err
	}
	if !edit.IsEmpty() {
		if err := c.apply(ctx, edit); err != nil {
			return c, err
		}
	}
	if files == "" {
		return c, nil
	}
	_, err := c.run(ctx, "checkout-index", "--all", "--index")
	return c, err
}

func (c clone) apply(ctx context.Context, edit protocol.Edit) error {
	apply := c.git("apply", "--cached", "--unidiff-zero", "--whitespace=nowarn")
	apply.Stdin = string(edit.Patch.Exact)
	if _, err := apply.Line(ctx); err != nil {
		return err
	}
	tree, err := c.run(ctx, "write-tree")
	if err == nil && tree != edit.Tree {
		err = fmt.Errorf("the patch gives the tree %.12s, and not %.12s", tree, edit.Tree)
	}
	return err
}

// checkSize refuses a commit that is too large to check out. A few objects can describe a tree of any size.
func (m *mirror) checkSize(ctx context.Context) error {
	const longestLine = 300
	list := m.git("ls-tree", "-r", "-l", m.base)
	list.CutAt, list.Timeout = mostFiles*longestLine, time.Minute
	listing, cut, err := list.Run(ctx)
	var files, bytes int64
	for line := range strings.Lines(listing) {
		about, _, _ := strings.Cut(line, "\t")
		size, _ := strconv.ParseInt(slices.Concat(strings.Fields(about), make([]string, 4))[3], 10, 64) // A submodule has no size.
		files, bytes = files+1, bytes+size
	}
	if cut || files > mostFiles || bytes > mostBytes {
		return fmt.Errorf("commit %.12s has more than %d files or %d GiB, which is too much to check out", m.base, mostFiles, mostBytes>>30)
	}
	return err
}
