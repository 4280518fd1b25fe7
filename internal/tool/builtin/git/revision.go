package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// commit gives the ID of the commit that a name stands for. Only IDs are passed on to other commands, so
// that a name can be neither an option nor a file's content, as HEAD:.env is.
func (t Tree) commit(ctx context.Context, name string) (string, error) {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "^") || strings.ContainsAny(name, ":\x00\n") {
		return "", fmt.Errorf("%q is not a revision; give a commit, a branch or a tag, with no options or paths", name)
	}
	id, err := t.lookUp(ctx, name)
	if err == nil && id == "" {
		err = fmt.Errorf("there is no commit, branch or tag %q in this repository", name)
	}
	return id, err
}

func (t Tree) lookUp(ctx context.Context, name string) (string, error) {
	return t.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
}

// revision resolves a name as commit does, and also accepts a range.
func (t Tree) revision(ctx context.Context, name string) (string, error) {
	for _, dots := range []string{"...", ".."} {
		if from, to, isRange := strings.Cut(name, dots); isRange {
			from, err := t.commit(ctx, cmp.Or(from, "HEAD"))
			if err != nil {
				return "", err
			}
			to, err = t.commit(ctx, cmp.Or(to, "HEAD"))
			return from + dots + to, err
		}
	}
	return t.commit(ctx, name)
}

// span gives the two sides of a diff over count commits, up to newest. If the history is shorter, the older side is the empty tree.
func (t Tree) span(ctx context.Context, newest string, count int) ([]string, error) {
	to, err := t.commit(ctx, newest)
	if err != nil {
		return nil, err
	}
	from, err := t.lookUp(ctx, to+"~"+strconv.Itoa(count))
	if err != nil || from != "" {
		return []string{from, to}, err
	}
	if shallow, err := t.line(ctx, "rev-parse", "--is-shallow-repository"); err != nil || shallow == "true" {
		return nil, cmp.Or(err, errors.New("this is a shallow clone, whose history does not go back that far"))
	}
	from, err = t.line(ctx, "hash-object", "-t", "tree", "--stdin")
	return []string{from, to}, err
}
