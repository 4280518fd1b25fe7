package trackertest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // Httpoxy was mended in Go 1.6.3.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// GitLab is a Kind only for NewForge.
const GitLab Kind = "gitlab"

// PullRequest is a pull request on a Forge.
type PullRequest struct {
	Number                    int
	URL                       string
	Branch, Base, Title, Body string
	// Head follows the branch for as long as the pull request is open.
	Head        string
	Open, Draft bool
	// Fork is set if Branch is in another repository.
	Fork bool
}

// Forge is a running GitHub or GitLab with one private repository, and is safe for concurrent use.
type Forge struct {
	Kind Kind
	// URL is the site's address. Path is the repository's name, which on GitLab is in a nested group.
	URL, Path string
	// CloneURL serves the bare repository in Dir, which starts empty with main as its default branch.
	CloneURL, Dir string
	// Token is the API's bearer token, and git's password under any user name.
	Token string

	git       string
	mu        sync.Mutex
	pulls     []PullRequest
	intercept Interceptor
	noDrafts  bool
}

// NewForge starts a GitHub Enterprise Server or a GitLab.
func NewForge(tb testing.TB, kind Kind) *Forge {
	tb.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		tb.Fatal("git is not on the PATH: install it with your package manager")
	}
	f := &Forge{Kind: kind, Path: Repository, Token: Token, git: git}
	routes := f.gitHubRoutes
	if kind == GitLab {
		f.Path, routes = "acme/retail/shop", f.gitLabRoutes
	}
	root, api := tb.TempDir(), routes()
	f.Dir = filepath.Join(root, f.Path+".git")
	if err := os.MkdirAll(f.Dir, 0o755); err != nil {
		tb.Fatal(err)
	}
	if out, err := f.command("init", "--bare", "--initial-branch=main").CombinedOutput(); err != nil {
		tb.Fatalf("git init: %v: %s", err, out)
	}
	forge := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/"+f.Path+".git/") {
			f.serveGit(w, r, root)
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.followBranches()
		api.ServeHTTP(w, r)
	})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.receive(w, r, forge) }))
	f.URL = "http://" + server.Listener.Addr().String()
	f.CloneURL = f.URL + "/" + f.Path + ".git"
	server.Start()
	tb.Cleanup(func() {
		// Closing the connections first ends the requests that Hang holds.
		server.CloseClientConnections()
		server.Close()
	})
	return f
}

// receive reads the whole body first. CGI takes no chunked body, which git sends for a large push, and the server
// notices that a client has gone only once the body is read.
func (f *Forge) receive(w http.ResponseWriter, r *http.Request, forge http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	f.mu.Lock()
	intercept := f.intercept
	f.mu.Unlock()
	if intercept == nil {
		forge.ServeHTTP(w, r)
	} else {
		intercept(w, r, forge)
	}
}

// gitEnv keeps the configuration of the person who runs the tests away from the repository.
var gitEnv = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}

func (f *Forge) serveGit(w http.ResponseWriter, r *http.Request, root string) {
	if _, password, _ := r.BasicAuth(); password != f.Token {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "Authentication failed", http.StatusUnauthorized)
		return
	}
	// The backend takes a push only from a request that has a REMOTE_USER.
	env := append([]string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + Account}, gitEnv...)
	(&cgi.Handler{Path: f.git, Args: []string{"http-backend"}, Dir: root, Env: env}).ServeHTTP(w, r)
}

func (f *Forge) command(args ...string) *exec.Cmd {
	cmd := exec.Command(f.git, args...) //nolint:gosec,noctx // The command is git, on a test's own small repository.
	cmd.Dir, cmd.Env = f.Dir, append([]string{"GIT_DIR=."}, gitEnv...)
	return cmd
}

// heads maps each branch to its commit.
func (f *Forge) heads() map[string]string {
	out, _ := f.command("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads").Output() // A broken repository has no branches.
	heads := map[string]string{}
	for pair := range slices.Chunk(strings.Fields(string(out)), 2) {
		heads[pair[0]] = pair[1]
	}
	return heads
}

func (f *Forge) followBranches() {
	heads := f.heads()
	for i, p := range f.pulls {
		if head := heads[p.Branch]; p.Open && !p.Fork && head != "" {
			f.pulls[i].Head = head
		}
	}
}

// PullRequests gives a copy of all pull requests, oldest first.
func (f *Forge) PullRequests() []PullRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followBranches()
	return slices.Clone(f.pulls)
}

// Add records a person's pull request without any check, and gives it its Number and URL.
func (f *Forge) Add(p PullRequest) PullRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.add(p)
}

func (f *Forge) add(p PullRequest) PullRequest {
	page := "pull"
	if f.Kind == GitLab {
		page = "-/merge_requests"
	}
	p.Number = len(f.pulls) + 1
	p.URL = fmt.Sprintf("%s/%s/%s/%d", f.URL, f.Path, page, p.Number)
	f.pulls = append(f.pulls, p)
	return p
}

// ClosePullRequest closes a pull request as a person would.
func (f *Forge) ClosePullRequest(number int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followBranches()
	f.pulls[number-1].Open = false
}

// RefuseDrafts puts a GitHub repository on a plan that has no drafts.
func (f *Forge) RefuseDrafts() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.noDrafts = true
}

// Intercept replaces the interceptor, which receives git's requests too; nil removes it.
func (f *Forge) Intercept(intercept Interceptor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = intercept
}

// Next replaces the interceptor with one for only the next request that matches, such as IsOpening or IsPush.
func (f *Forge) Next(matches func(*http.Request) bool, intercept Interceptor) {
	var once sync.Once
	f.Intercept(func(w http.ResponseWriter, r *http.Request, forge http.Handler) {
		first := false
		if matches(r) {
			once.Do(func() { first = true })
		}
		if first {
			intercept(w, r, forge)
		} else {
			forge.ServeHTTP(w, r)
		}
	})
}

// IsOpening reports whether a request opens a pull request.
func IsOpening(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/api/")
}

// IsPush reports whether a request carries a push. Before a large push, git sends an empty one of four bytes.
func IsPush(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/git-receive-pack") && r.ContentLength > 4
}

// Hang holds a request to a Forge, which takes no effect, until the client goes away or the test ends.
func Hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// duplicate gives the number of the open pull request between two branches, or zero.
func (f *Forge) duplicate(branch, base string) int {
	return 1 + slices.IndexFunc(f.pulls, func(p PullRequest) bool { return p.Open && !p.Fork && p.Branch == branch && p.Base == base })
}

// numbered gives the pull request that a request's path names, or nil.
func (f *Forge) numbered(r *http.Request) *PullRequest {
	if i := slices.IndexFunc(f.pulls, func(p PullRequest) bool { return fmt.Sprint(p.Number) == r.PathValue("number") }); i >= 0 {
		return &f.pulls[i]
	}
	return nil
}

// list serves one page of the pull requests that a filter keeps, newest first.
func (f *Forge) list(w http.ResponseWriter, r *http.Request, usualSize int, keep func(PullRequest) bool, write func(PullRequest) object) {
	var all []object
	for _, p := range slices.Backward(f.pulls) {
		if keep(p) {
			all = append(all, write(p))
		}
	}
	page, size := max(numberIn(r, "page", 1), 1), min(numberIn(r, "per_page", usualSize), 100)
	if query := r.URL.Query(); page*size < len(all) {
		query.Set("page", fmt.Sprint(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, f.URL, r.URL.EscapedPath(), query.Encode()))
	}
	reply(w, http.StatusOK, append([]object{}, all[min((page-1)*size, len(all)):min(page*size, len(all))]...))
}

// headRepository gives the id of the repository that holds the branch. The Forge's own repository has the id 1.
func (p PullRequest) headRepository() int {
	if p.Fork {
		return 2
	}
	return 1
}
