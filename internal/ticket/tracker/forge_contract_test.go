package tracker

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/internal/ticket/tracker/trackertest"
)

// hosted is a repository on a forge, with what a person could do to it behind the client's back.
type hosted struct {
	name, remote, token string
	titlePrefix         string
	title               func(number int) string
	close               func(number int)
	// openFromFork opens a pull request from a fork's branch of this name.
	openFromFork func(branch string)
}

func onFake(t *testing.T, kind trackertest.Kind) (*trackertest.Forge, hosted) {
	fake := trackertest.NewForge(t, kind)
	h := hosted{
		name: "GitHub", remote: fake.CloneURL, token: fake.Token, close: fake.ClosePullRequest,
		title: func(number int) string { return fake.PullRequests()[number-1].Title },
		openFromFork: func(branch string) {
			fake.Add(trackertest.PullRequest{Branch: branch, Base: "main", Open: true, Fork: true})
		},
	}
	if kind == trackertest.GitLab {
		h.name, h.titlePrefix = "GitLab", "Draft: "
	}
	return fake, h
}

func onGitea(gitea *rig.Gitea) hosted {
	const repository = "/repos/" + rig.GiteaUser + "/shop"
	return hosted{
		name: "Gitea", remote: gitea.CreateRepository("shop"), token: gitea.Token, titlePrefix: "WIP: ",
		title: func(number int) string { return gitea.PullRequests("shop")[number-1].Title },
		close: func(number int) { gitea.ClosePullRequest("shop", number) },
		openFromFork: func(branch string) {
			gitea.Do(http.MethodPost, "/orgs", `{"username": "others"}`)
			gitea.Do(http.MethodPost, repository+"/forks", `{"organization": "others"}`)
			gitea.Do(http.MethodPost, repository+"/pulls", fmt.Sprintf(`{"head": "others:%s", "base": "main", "title": "Theirs"}`, branch))
		},
	}
}

// clone is a working copy whose main branch has been pushed.
type clone struct {
	hosted
	dir string
}

func newClone(t *testing.T, h hosted) clone {
	c := clone{h, t.TempDir()}
	c.git(t, "init", "--initial-branch=main")
	c.git(t, "commit", "--allow-empty", "--message=Start")
	c.git(t, "push", h.remote, "main")
	return c
}

func (c clone) command(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{
		"-c", "user.name=Lead", "-c", "user.email=lead-1@example.com",
		"-c", "http.extraHeader=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+c.token)),
	}, args...)...)
	cmd.Dir, cmd.Env = c.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	return cmd
}

func (c clone) git(t *testing.T, args ...string) string {
	t.Helper()
	out, err := c.command(args...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// push adds a commit to a branch, and gives the commit's id.
func (c clone) push(t *testing.T, branch string) string {
	t.Helper()
	c.git(t, "commit", "--allow-empty", "--message="+branch)
	c.git(t, "push", c.remote, "HEAD:refs/heads/"+branch)
	return c.git(t, "rev-parse", "HEAD")
}

func noEnv(string) string { return "" }

func forgeOf(t *testing.T, remote, kind, token string) *Forge {
	t.Helper()
	f, err := New(noEnv, Options{}).Forge(t.Context(), remote, kind, token)
	if f == nil || err != nil {
		t.Fatalf("got %v, %v; want a forge", f, err)
	}
	return f
}

func openDraft(t *testing.T, f *Forge, branch, title, body string) (opened PullRequest) {
	t.Helper()
	var err error
	rig.Eventually(t, "the forge to see the branch", func() bool {
		opened, err = f.OpenDraft(t.Context(), branch, "main", title, body)
		return !errors.Is(err, ErrBranchUnseen)
	})
	rig.Must(t, err)
	return opened
}

func wantListed(t *testing.T, f *Forge, branch string, want ...PullRequest) {
	t.Helper()
	if got, err := f.PullRequests(t.Context(), branch); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestEveryForgeKeepsTheContract(t *testing.T) {
	t.Parallel()
	for name, host := range map[string]func(*testing.T) hosted{
		"GitHub": func(t *testing.T) hosted { _, h := onFake(t, trackertest.GitHub); return h },
		"GitLab": func(t *testing.T) hosted { _, h := onFake(t, trackertest.GitLab); return h },
		"Gitea":  func(t *testing.T) hosted { return onGitea(rig.StartGitea(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := host(t)
			checkFinding(t, h)
			c, f := newClone(t, h), forgeOf(t, h.remote, "", h.token)
			checkLifeOfABranch(t, c, f)
			checkLimits(t, c, f)
		})
	}
}

func checkFinding(t *testing.T, h hosted) {
	for _, kind := range []string{"", strings.ToLower(h.name)} {
		f := forgeOf(t, h.remote, kind, h.token)
		if f.Name != h.name || f.Pace.Tracker != strings.ToLower(h.name) || f.Pace.Gap == 0 {
			t.Errorf("with the kind %q, got %s at the pace %+v", kind, f.Name, f.Pace)
		}
		wantListed(t, f, "main")
	}
	trackers := New(noEnv, Options{})
	_, err := trackers.Forge(t.Context(), h.remote, "", "expired-secret")
	if err == nil || Classify(err).Fault != Blocked || strings.Contains(err.Error(), "expired-secret") {
		t.Errorf("with a wrong token, got %v", err)
	}
	_, err = trackers.Forge(t.Context(), strings.Replace(h.remote, "shop", "missing", 1), "", h.token)
	if err == nil || !strings.Contains(err.Error(), "has no repository") {
		t.Errorf("with a wrong name, got %v", err)
	}
}

func checkLifeOfABranch(t *testing.T, c clone, f *Forge) {
	const branch = "agentfleet/ops-7+é"
	_, err := f.OpenDraft(t.Context(), branch, "main", "Fix the cart", "")
	if !errors.Is(err, ErrBranchUnseen) || errors.Is(err, ErrDuplicate) || Classify(err).Fault != Refused {
		t.Errorf("before the push, got %v", err)
	}

	c.push(t, branch)
	first := openDraft(t, f, branch, "Fix the cart", "First")
	if want := (PullRequest{Number: 1, URL: first.URL, Open: true, Draft: true, Base: "main", Body: "First"}); first != want ||
		!strings.HasPrefix(first.URL, strings.TrimSuffix(c.remote, ".git")) {
		t.Errorf("got %+v, want %+v", first, want)
	}
	_, err = f.OpenDraft(t.Context(), branch, "main", "Fix the cart", "Again")
	if !errors.Is(err, ErrDuplicate) || errors.Is(err, ErrBranchUnseen) || Classify(err).Fault != Refused || !strings.Contains(err.Error(), "already exists") {
		t.Errorf("the second time, got %v", err)
	}

	first.Body = "Described"
	if err := f.Describe(t.Context(), 1, first.Body); err != nil || c.title(1) != c.titlePrefix+"Fix the cart" {
		t.Errorf("got %v and the title %q", err, c.title(1))
	}
	if err := f.Describe(t.Context(), 99, "Nothing"); err == nil || Classify(err).Fault != Refused {
		t.Errorf("for an unknown number, got %v", err)
	}
	c.openFromFork(branch)
	wantListed(t, f, branch, first)
	wantListed(t, f, "agentfleet/ops-7")

	c.close(1)
	second := openDraft(t, f, branch, "Fix the cart", "Second")
	first.Open = false
	wantListed(t, f, branch, second, first)

	c.close(second.Number)
	c.git(t, "push", c.remote, "--delete", branch)
	second.Open = false
	wantListed(t, f, branch, second, first)
}

func checkLimits(t *testing.T, c clone, f *Forge) {
	c.push(t, "long")
	body := comment.ForPullRequest(comment.Document{{Kind: comment.Code, Text: strings.Repeat("界é😀a", 20_000)}})
	opened := openDraft(t, f, "long", strings.Repeat("é", 300), body)
	// Gitea cuts a title by two further characters.
	if title := c.title(opened.Number); utf8.RuneCountInString(title) < 253 || !strings.HasSuffix(title, "é…") || !opened.Draft {
		t.Errorf("got draft %v and the title %q", opened.Draft, title)
	}
	if opened.Body != body {
		t.Errorf("a body of %d bytes came back changed, with %d", len(body), len(opened.Body))
	}
}
