package git

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Fingerprint is equal for two working trees with the same commit, branches, staged files and uncommitted
// content. Hidden and ignored files do not count. A repository with no commit has no fingerprint.
func (t Tree) Fingerprint(ctx context.Context, hidden func(path string) bool) (string, error) {
	head, err := t.commit(ctx, "HEAD")
	if err != nil {
		return "", err
	}
	settings, err := t.withoutFilters(ctx)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, args := range [][]string{{"for-each-ref", "refs/heads"}, {"ls-files", "-z", "--stage"}} {
		listing, _, err := t.run(ctx, Command{Args: args})
		if err != nil {
			return "", err
		}
		fmt.Fprintln(sum, head, listing)
	}
	changed, err := t.list(ctx, Command{Args: []string{"ls-files", "-z", "--modified", "--others", "--exclude-standard"}, Settings: settings})
	if err != nil {
		return "", err
	}
	for _, name := range slices.DeleteFunc(changed, hidden) {
		fmt.Fprintf(sum, "\x00%s\x00", name)
		if err := copyRegular(sum, filepath.Join(t.dir, name)); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// copyRegular writes a regular file's size and content, and nothing for a link or a file that is gone.
func copyRegular(to io.Writer, name string) error {
	info, err := os.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil // A removed file is known by its name alone.
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprintln(to, info.Size())
	_, err = io.Copy(to, file)
	return err
}
