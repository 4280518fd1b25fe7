//go:build unix

package git_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/tool/builtin/git"
)

const withHistory = `mkdir app; echo one > app/a; commit first; git tag v1
	echo two > b; commit 'second

For OPS-7.'
	git checkout -qb side v1; echo sideways > c; commit side; git checkout -q main
	echo three >> app/a; commit third
	echo staged >> b; git add b; echo unstaged >> app/a; echo > new
`

type repository struct {
	*testing.T
	dir  string
	tree git.Tree
}

func newRepository(t *testing.T, script string) repository {
	t.Helper()
	r := repository{T: t, dir: filepath.Join(t.TempDir(), "project")}
	if err := os.Mkdir(r.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	r.sh("git init -q -b main\n" + script)
	r.tree, _ = git.At(r.dir)
	return r
}

// sh runs a script in the repository, with a function "commit MESSAGE".
func (r repository) sh(script string) string {
	r.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -qm "$1"; }`+"\n"+script)
	cmd.Dir, cmd.Env = r.dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=backend-1", "GIT_COMMITTER_NAME=backend-1", "EMAIL=backend-1@example.com",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func hidesNothing(string) bool { return false }

// diffShows wants each of the parts in the diff, and none of those that start with !.
func (r repository) diffShows(request git.DiffRequest, parts ...string) git.Diff {
	r.Helper()
	diff, err := r.tree.Diff(r.Context(), request, hidesNothing)
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); err != nil || strings.Contains(diff.Text, text) == unwanted {
			r.Errorf("%+v: want %q in:\n%s%v", request, part, diff.Text, err)
		}
	}
	return diff
}

func (r repository) diffIsEmpty(request git.DiffRequest) {
	r.Helper()
	if diff, err := r.tree.Diff(r.Context(), request, hidesNothing); err != nil || diff.Text != "" || len(diff.Untracked) > 0 {
		r.Errorf("%+v: got %+v, %v; want no changes", request, diff, err)
	}
}

func (r repository) diffRefuses(request git.DiffRequest, why string) {
	r.Helper()
	if _, err := r.tree.Diff(r.Context(), request, hidesNothing); !strings.Contains(fmt.Sprint(err), why) {
		r.Errorf("%+v: got %v, want an error with %q", request, err, why)
	}
}

func (r repository) logLists(request git.LogRequest, truncated bool, subjects ...string) {
	r.Helper()
	log, err := r.tree.Log(r.Context(), request)
	var got []string
	for _, commit := range log.Commits {
		got = append(got, commit.Subject)
	}
	if err != nil || !slices.Equal(got, subjects) || log.Truncated != truncated {
		r.Errorf("%+v: got %+v, %v; want %q, truncated: %t", request, log, err, subjects, truncated)
	}
}

func TestDiffChoosesChanges(t *testing.T) {
	t.Parallel()
	r := newRepository(t, withHistory)
	unstaged := r.diffShows(git.DiffRequest{}, "+unstaged", "!+staged")
	staged := r.diffShows(git.DiffRequest{Staged: true}, "+staged", "!+unstaged")
	if !slices.Equal(unstaged.Untracked, []string{"new"}) || len(staged.Untracked) > 0 {
		t.Errorf("the untracked files are %q, and with staged %q", unstaged.Untracked, staged.Untracked)
	}
	r.diffShows(git.DiffRequest{Revision: "HEAD"}, "+staged", "+unstaged", "!+three")
	r.diffShows(git.DiffRequest{Last: 2}, "+two", "+three", "!+one", "!staged")
	r.diffShows(git.DiffRequest{Last: 50}, "+one", "+three")
	r.diffShows(git.DiffRequest{Commit: "HEAD~1"}, "+two", "!+three")
	r.diffShows(git.DiffRequest{Commit: "v1"}, "+one")
	r.diffShows(git.DiffRequest{Revision: "main...side"}, "+sideways", "!-two")
	r.diffShows(git.DiffRequest{Revision: "main..side"}, "+sideways", "-two")
	r.diffShows(git.DiffRequest{Last: 2, Stat: true}, "2 files changed", "!@@")
	r.diffRefuses(git.DiffRequest{Staged: true, Last: 1}, "only one")
	r.diffRefuses(git.DiffRequest{Revision: "master"}, `no commit, branch or tag "master"`)

	// A file that is only touched, as all are in a copied repository, has not changed.
	r.sh("touch -t 200101010000 b")
	r.diffIsEmpty(git.DiffRequest{Paths: []string{"b"}})
	r.diffIsEmpty(git.DiffRequest{Paths: []string{"b"}, Stat: true})

	r.sh(`git clone -q --depth 1 "file://$PWD" ../shallow`)
	r.tree, _ = git.At(filepath.Join(r.dir, "../shallow"))
	r.diffRefuses(git.DiffRequest{Last: 1}, "shallow clone")
	newRepository(t, "echo first > a; git add a").diffShows(git.DiffRequest{Staged: true}, "+first")
}

func TestLogChoosesCommits(t *testing.T) {
	t.Parallel()
	r := newRepository(t, withHistory)
	r.logLists(git.LogRequest{Search: "ops-7"}, false, "second")
	r.logLists(git.LogRequest{Limit: 2}, true, "third", "second")
	r.logLists(git.LogRequest{Revision: "main..side"}, false, "side")
	r.logLists(git.LogRequest{Paths: []string{"b"}}, false, "second")
}

func TestRevisionsAndPathsAreNeverOptions(t *testing.T) {
	t.Parallel()
	r := newRepository(t, withHistory+"echo made-up-secret > .env; commit secret")
	for why, revisions := range map[string][]string{
		"is not a revision":  {"--output=planted", "HEAD..--output=planted", "--no-index", "HEAD:.env", "HEAD:b..HEAD:.env", "^HEAD"},
		"there is no commit": {r.sh("git rev-parse HEAD:.env")[:40]},
	} {
		for _, revision := range revisions {
			_, diffErr := r.tree.Diff(t.Context(), git.DiffRequest{Revision: revision}, hidesNothing)
			_, logErr := r.tree.Log(t.Context(), git.LogRequest{Revision: revision})
			if both := fmt.Sprint(diffErr, logErr); strings.Count(both, why) != 2 || strings.Contains(both, "made-up-secret") {
				t.Errorf("%s: got %s; want two errors with %q", revision, both, why)
			}
		}
	}
	r.diffRefuses(git.DiffRequest{Commit: "--output=planted"}, "is not a revision")
	r.diffIsEmpty(git.DiffRequest{Paths: []string{"--output=planted"}})
	r.logLists(git.LogRequest{Paths: []string{"--output=planted"}}, false)
	if planted := r.sh("find . -name 'planted*'"); planted != "" {
		t.Errorf("git wrote %s", planted)
	}
}

func TestHistoryHasCredentialsReplaced(t *testing.T) {
	t.Parallel()
	// The token, and each line of the key, holds Zq7x.
	r := newRepository(t, `key() { echo '-----BEGIN PRIVATE KEY-----'; for n in 1 2 3 4 5 $1 7 8; do echo "MIIEv${n}Zq7xIBADANBgkqhkiG9w0BAQEFAASC"; done; echo '-----END PRIVATE KEY-----'; }
		T=glpat-; T=${T}Zq7x2Lm9Rt4Vb8Nc1Kd5; key 6 > notes.txt; printf 'import os\nTOKEN = "%s"\nrun()\n' $T > app.py
		commit "Use $T"; key 0 > notes.txt; echo 'stop()' >> app.py`)
	r.diffShows(git.DiffRequest{Last: 1}, "+import os\n"+`+TOKEN = "[REDACTED:gitlab-pat]"`, "+[REDACTED:private-key]", "!Zq7x")
	// The hunk has no line that marks it as part of a key.
	r.diffShows(git.DiffRequest{Context: new(0)}, "notes.txt", "+stop()", "!Zq7x")
	r.diffShows(git.DiffRequest{}, ` TOKEN = "[REDACTED:gitlab-pat]"`, "!Zq7x")
	r.logLists(git.LogRequest{}, false, "Use [REDACTED:gitlab-pat]")
}

func TestARepositoryOfAnotherUser(t *testing.T) {
	// Only root can give a folder away. For other users, a switch in git makes it treat every folder as another user's.
	r := newRepository(t, withHistory+`if [ "$(id -u)" = 0 ]; then chown -R 12345 .; fi
		mkdir ../bin; printf '#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec %s "$@"\n' "$(command -v git)" > ../bin/git; chmod +x ../bin/git
		../bin/git status 2>&1 | grep -q safe.directory`)
	t.Setenv("PATH", filepath.Join(r.dir, "../bin"))
	r.diffShows(git.DiffRequest{Staged: true}, "+staged")
	if files, err := r.tree.Files(t.Context(), "."); err != nil || !slices.Contains(files, "app/a") {
		t.Errorf("got %q, %v", files, err)
	}
}
