// Package git asks the git program about a folder, without letting a repository's settings run anything.
package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Tree is a folder in a working tree. The paths that its methods take and give start from that folder.
type Tree struct {
	gitDir, top, dir string
	// rules is nil unless another tree says what is ignored.
	rules *Tree
}

// IgnoringAs gives the tree with another's ignore rules, so that an edit of its own .gitignore hides nothing from a diff.
func (t Tree) IgnoringAs(rules Tree) Tree {
	t.rules = &rules
	return t
}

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

func (t Tree) locate(c Command) Command {
	c.GitDir, c.WorkTree, c.Dir = t.gitDir, t.top, t.dir
	return c
}

func (t Tree) run(ctx context.Context, c Command) (output string, cut bool, err error) {
	return t.locate(c).Run(ctx)
}

func (t Tree) list(ctx context.Context, c Command) ([]string, error) { return t.locate(c).List(ctx) }

func (t Tree) line(ctx context.Context, args ...string) (string, error) {
	return t.locate(Command{Args: args, MayFindNothing: true}).Line(ctx)
}

// pathspecs ends a command's options, and takes each path as it is written.
func pathspecs(paths []string) []string {
	specs := []string{"--"}
	for _, path := range paths {
		specs = append(specs, ":(literal)"+path)
	}
	return specs
}
