package repository

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"agentfleet/config"
	"agentfleet/internal/repository/gittest"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noVariables(string) string { return "" }

func toolboxOf(t *testing.T, remote string) *protocol.Toolbox {
	t.Helper()
	git := config.NewGit(remote)
	var err error
	git.Base, err = Remote{Git: git}.Pin(t.Context())
	must(t, err)
	return &protocol.Toolbox{Resources: map[string]protocol.Resource{"repo": {Git: git, Writable: true}}}
}

func entries(t *testing.T, cache *Cache, kind string) int {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(cache.dir, kind+"-*"))
	must(t, err)
	return len(names)
}

func TestARefIsPinnedToItsCommit(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, gittest.Files{"a": "1"})
	first := r.Git("rev-parse", "HEAD")
	r.Git("tag", "--annotate", "--message=One", "v1")
	r.Git("branch", "release/1")
	second := r.Commit(gittest.Files{"a": "2"})
	for ref, want := range map[string]protocol.Base{
		"": {Commit: second, Branch: "main"}, "main": {Commit: second, Branch: "main"}, "release/1": {Commit: first, Branch: "release/1"},
		"refs/heads/main": {Commit: second, Branch: "main"}, "v1": {Commit: first}, first: {Commit: first}, "1": {},
	} {
		got, err := Remote{Git: &protocol.Git{Remote: r.Dir, Ref: ref}}.Pin(t.Context())
		if got != want || (err != nil) != (want == protocol.Base{}) {
			t.Errorf("%q: got %v, %v; want %v", ref, got, err, want)
		}
	}
}

func TestATokenFollowsNoRedirectAndIsInNoError(t *testing.T) {
	t.Parallel()
	const token = "made-up-token"
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); strings.HasPrefix(r.URL.Path, "/echo") {
			http.Error(w, "you sent "+password+" as "+r.Header.Get("Authorization"), http.StatusBadRequest)
		} else {
			http.Redirect(w, r, elsewhere.URL+r.URL.RequestURI(), http.StatusFound)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{"/echo.git": "you sent [redacted] as Basic [redacted]", "/moved.git": "302"} {
		_, err := Remote{&protocol.Git{Remote: server.URL + path}, token}.Pin(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || followed.Load() {
			t.Errorf("%s: got %v, and the redirect was followed: %t", path, err, followed.Load())
		}
	}
}

func TestManyRunsShareOneFetchAndLeaveNothing(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, gittest.Files{"a": "1"})
	cache, toolbox := NewCache(t.TempDir(), 1<<30, noVariables), toolboxOf(t, r.Dir)
	work := func() {
		checkouts := cache.Checkouts(toolbox)
		defer checkouts.Close()
		if _, err := checkouts.Open(t.Context(), "repo", true); err != nil {
			t.Error(err)
		}
	}
	var running sync.WaitGroup
	for range 8 {
		running.Go(work)
	}
	running.Wait()
	must(t, os.RemoveAll(r.Dir))
	work()
	if got := fmt.Sprint(entries(t, cache, "objects"), entries(t, cache, "files"), entries(t, cache, "*")); got != "1 1 2" {
		t.Errorf("got %s entries of objects, of files and in all", got)
	}
}

func TestTheCacheKeepsItsLimitAndWhatIsInUse(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	cache := NewCache(t.TempDir(), 3*size, noVariables)
	cache.grace = 0
	foreign := filepath.Join(cache.dir, "notes-"+strings.Repeat("a", nameLetters))
	must(t, os.Mkdir(foreign, 0o700))
	var inUse tool.Checkout
	for i := range 6 {
		checkouts := cache.Checkouts(toolboxOf(t, gittest.New(t, gittest.Files{"a": strings.Repeat(fmt.Sprint(i), size)}).Dir))
		checkout, err := checkouts.Open(t.Context(), "repo", false)
		if must(t, err); i == 0 {
			inUse = checkout
			defer checkouts.Close()
		} else {
			checkouts.Close()
		}
	}
	_, inUseErr := os.Stat(filepath.Join(inUse.Dir, "a"))
	_, foreignErr := os.Stat(foreign)
	if must(t, errors.Join(inUseErr, foreignErr)); entries(t, cache, "files") != 3 {
		t.Errorf("got %d checkouts, want the two latest and the one in use", entries(t, cache, "files"))
	}
}

func TestWhatAKilledWorkerLeftIsRemovedOrRedone(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, gittest.Files{"a": "1"})
	dir, toolbox := t.TempDir(), toolboxOf(t, r.Dir)
	killed := NewCache(dir, 1<<30, noVariables).Checkouts(toolbox)
	_, err := killed.Open(t.Context(), "repo", true)
	must(t, err)
	next := r.Commit(gittest.Files{"a": "2"})
	must(t, os.WriteFile(killed.sources["repo"].mirror.path("refs/pins/"+next+".lock"), nil, 0o600))
	for _, e := range killed.held {
		must(t, e.lock.Close())
	}
	cache := NewCache(dir, 1<<30, noVariables)
	checkouts := cache.Checkouts(toolboxOf(t, r.Dir))
	defer checkouts.Close()
	_, err = checkouts.Open(t.Context(), "repo", false)
	if must(t, err); entries(t, cache, "scratch") != 0 {
		t.Error("the killed worker's checkout is still there")
	}
}

func TestAShallowCloneCanBeTheRemote(t *testing.T) {
	t.Parallel()
	r, shallow := gittest.New(t, gittest.Files{"a": "1"}), t.TempDir()
	r.Commit(gittest.Files{"a": "2"})
	r.Git("clone", "--depth=1", "file://"+r.Dir, shallow)
	checkouts := NewCache(t.TempDir(), 1<<30, noVariables).Checkouts(toolboxOf(t, shallow))
	defer checkouts.Close()
	checkout, err := checkouts.Open(t.Context(), "repo", true)
	if must(t, err); gittest.At(t, checkout.Dir).Git("rev-list", "--count", "HEAD") != "1" {
		t.Error("the history does not end where the clone's does")
	}
}

func TestFilesThatDecideTheCheckAreFlagged(t *testing.T) {
	source := &protocol.Git{Check: []string{"sh", "-c", "./scripts/verify.sh && true"}}
	for flag, paths := range map[protocol.FileFlag]string{
		protocol.FlagTest:     "a_test.go pkg/test_a.py tests/a.rs src/a.spec.ts a.test.js src/CartTest.java conftest.py pkg/testdata/a.json spec/a_spec.rb test.sh",
		protocol.FlagBuild:    "Makefile sub/go.mod package.json yarn.lock jest.config.js pom.xml requirements-dev.txt Dockerfile build.gradle scripts/verify.sh",
		protocol.FlagCI:       ".github/workflows/test.yml .gitlab-ci.yml Jenkinsfile .circleci/config.yml .gitea/workflows/a.yaml",
		protocol.FlagSettings: ".gitignore .github/CODEOWNERS .husky/pre-commit tools.yaml",
		"":                    "main.go docs/latest.md src/contest.py src/Attest.java src/builder.go scripts/other.sh",
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := flagOf(protocol.ChangedFile{Path: path}, false, source); got != flag {
				t.Errorf("%s: got %q, want %q", path, got, flag)
			}
		}
	}
	if got := flagOf(protocol.ChangedFile{Path: "a.txt", From: "a_test.go"}, false, source); got != protocol.FlagTest {
		t.Errorf("got %q for a test that is renamed away", got)
	}
}

func TestEveryKeyHasABranchOfItsOwn(t *testing.T) {
	t.Parallel()
	r, taken := gittest.New(t, nil), map[string]string{}
	for _, key := range []string{"AB-1", "#12", "shop/api#12", "shop-api#12", "../../main", "a b", "a..b", "x.lock", "-f", "课题-1", "@{u}", strings.Repeat("long", 100)} {
		branch := Branch(key)
		if r.Git("branch", branch); taken[branch] != "" || strings.Count(branch, "/") != 1 {
			t.Errorf("%q has the branch %s, and so has %q", key, branch, taken[branch])
		}
		taken[branch] = key
	}
	if taken["agentfleet/AB-1"] == "" || taken["agentfleet/12"] == "" {
		t.Errorf("plain keys were respelled: %v", taken)
	}
}
