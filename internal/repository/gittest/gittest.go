// Package gittest makes real git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Files holds contents by path. A content that starts with #! is executable.
type Files map[string]string

// Repository is a person's working tree, on the branch main.
type Repository struct {
	Dir string
	tb  testing.TB
}

// New makes a repository with one commit.
func New(tb testing.TB, files Files) Repository {
	tb.Helper()
	r := Repository{tb.TempDir(), tb}
	r.Git("init", "--initial-branch=main")
	r.Commit(files)
	return r
}

// At is a repository that exists, and may be bare.
func At(tb testing.TB, dir string) Repository { return Repository{dir, tb} }

// Git runs git with none of the user's settings, and gives its output without the last line break.
func (r Repository) Git(args ...string) string {
	r.tb.Helper()
	var complaint strings.Builder
	git := exec.CommandContext(r.tb.Context(), "git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...) //nolint:gosec // The test's own words.
	git.Dir, git.Stderr, git.Env = r.Dir, &complaint, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := git.Output()
	if err != nil {
		r.tb.Fatalf("git %q: %v: %s", args, err, &complaint)
	}
	return strings.TrimSuffix(string(output), "\n")
}

// Write writes files, and commits nothing.
func (r Repository) Write(files Files) {
	r.tb.Helper()
	for name, content := range files {
		path, mode := filepath.Join(r.Dir, name), os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			r.tb.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			r.tb.Fatal(err)
		}
	}
}

// Commit writes and commits files, and gives the commit's id.
func (r Repository) Commit(files Files) string {
	r.tb.Helper()
	r.Write(files)
	r.Git("add", "--all", "--force")
	r.Git("commit", "--allow-empty", "--message=A commit")
	return r.Git("rev-parse", "HEAD")
}
