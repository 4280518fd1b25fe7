package repository

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"agentfleet/internal/text/redact"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/builtin/git"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

// Capture gives the checkout as the last tool left it, or nil if that tool changed nothing. An error says why the
// change cannot be kept. Unless the edit is saved and given to Use, the next tool finds the files as they were.
func (c *Checkouts) Capture(ctx context.Context) (*protocol.Edit, error) {
	if !c.lent {
		return nil, nil
	}
	c.lent, c.current = false, false
	// Ignored files never reach the private files, and --force keeps an edit of .gitignore from dropping others.
	if _, err := c.private.run(ctx, "add", "--all", "--force"); err != nil {
		return nil, err
	}
	tree, err := c.private.run(ctx, "write-tree")
	if err != nil {
		return nil, err
	}
	if tree == c.edit.Tree {
		c.current = true
		return nil, nil
	}
	name, _ := c.toolbox.WritableRepository()
	edit := &protocol.Edit{Change: protocol.Change{Tree: tree}}
	if edit.Files, err = c.private.changedFiles(ctx, tree, c.sources[name].Git); err != nil {
		return nil, err
	}
	switch {
	case !edit.IsEmpty():
		if err := c.addPatch(ctx, c.sources[name], edit); err != nil {
			return nil, err
		}
	case c.edit.IsEmpty():
		c.current = true
		return nil, nil
	}
	c.captured = tree
	return edit, nil
}

var fileStatuses = map[byte]protocol.FileStatus{
	'A': protocol.FileAdded, 'M': protocol.FileChanged, 'T': protocol.FileChanged, 'D': protocol.FileDeleted, 'R': protocol.FileRenamed,
}

func (c clone) changedFiles(ctx context.Context, tree string, source *protocol.Git) (files []protocol.ChangedFile, _ error) {
	items, err := c.git("diff-tree", "-r", "-z", "--find-renames", "--raw", "--numstat", c.base, tree).List(ctx)
	// Each file has a record with its status and paths. The counts follow in the same order.
	for len(items) > 0 && strings.HasPrefix(items[0], ":") {
		file := protocol.ChangedFile{Status: fileStatuses[strings.Fields(items[0])[4][0]], Path: items[1]}
		if items = items[2:]; file.Status == protocol.FileRenamed {
			file.From, file.Path, items = file.Path, items[0], items[1:]
		}
		files = append(files, file)
	}
	for i := range files {
		file, counts := &files[i], strings.SplitN(items[0], "\t", 3)
		if items = items[1:]; file.Status == protocol.FileRenamed {
			items = items[2:]
		}
		// A binary file has dashes for counts.
		file.Added, _ = strconv.Atoi(counts[0])
		file.Removed, _ = strconv.Atoi(counts[1])
		file.Flag = flagOf(*file, counts[0] == "-", source)
	}
	if len(files) > protocol.MaxChangedFiles {
		err = fmt.Errorf("the change would have more than %d files; keep it small, and put scratch files in /tmp", protocol.MaxChangedFiles)
	}
	return files, err
}

// hunkHeader matches the start of an earlier line, which git puts after a hunk's ranges and which may be a secret one.
var hunkHeader = regexp.MustCompile(`(?m)^(@@ [^@]* @@) .*$`)

func (c *Checkouts) addPatch(ctx context.Context, s *source, edit *protocol.Edit) error {
	exact := c.private.git("diff-tree", "-r", "--patch", "--unified=0", "--binary", "--full-index", "--find-renames", s.Base.Commit, edit.Tree)
	exact.CutAt = protocol.MaxPatchBytes
	patch, cut, err := exact.Run(ctx)
	if err != nil {
		return err
	}
	tooLarge := fmt.Errorf("the change would be larger than %d MiB; keep it small, and put scratch files and programs in /tmp", protocol.MaxPatchBytes>>20)
	if cut {
		return tooLarge
	}
	tree, _ := git.At(c.private.files)
	base, _ := git.At(s.files)
	shown, err := tree.IgnoringAs(base).Diff(ctx, git.DiffRequest{Staged: true}, folder.Hidden)
	if err != nil {
		return err
	}
	if shown.Cut {
		return tooLarge
	}
	if err := checkSecrets(patch, shown.Text); err != nil {
		return err
	}
	edit.Patch = protocol.Patch{Exact: hunkHeader.ReplaceAll([]byte(patch), []byte("$1")), Diff: strings.ToValidUTF8(shown.Text, "\uFFFD")}
	// The patch is tried now, while a failure loses one edit and not the run.
	dir, err := c.scratch(ctx)
	if err != nil {
		return err
	}
	defer sandbox.Remove(dir)
	_, err = s.mirror.borrow(ctx, dir, "", *edit)
	return err
}

// checkSecrets refuses a patch that adds or removes a line with a secret, since the patch is stored. Such a line is
// found by its marker in the redacted form of the same change.
func checkSecrets(patch, redacted string) error {
	lines := map[string]bool{}
	for line := range strings.Lines(patch) {
		lines[line] = true
	}
	for line := range strings.Lines(redacted) {
		switch {
		case lines[line] || len(redact.Kinds(line)) == 0:
		case line[0] == '+':
			return fmt.Errorf("this line would hold a secret: %.200s\nIf it is made up for a test, use a plain value such as test-token", strings.TrimSpace(line[1:]))
		case line[0] == '-':
			return errors.New("a line that holds a secret may not be changed or removed by an agent; describe the change instead")
		}
	}
	return nil
}
