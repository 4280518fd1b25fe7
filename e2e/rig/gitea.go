package rig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// GiteaUser owns the Token and every repository of a Gitea.
const GiteaUser = "fleet"

// nobody is the id of the user and the group that Gitea runs as when the tests are root, which Gitea refuses to be.
const nobody = 65534

const giteaConfig = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = %[2]s
HTTP_PORT = %[3]s
ROOT_URL = http://%[2]s:%[3]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
`

// Gitea is a Gitea server.
type Gitea struct {
	*Process
	URL string
	// Token is the API's bearer token, and git's password under any user name.
	Token string

	tb TB
}

// GiteaPullRequest is a pull request as Gitea's API writes it.
type GiteaPullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"html_url"`
	// State is open or closed.
	State string      `json:"state"`
	Draft bool        `json:"draft"`
	Title string      `json:"title"`
	Body  string      `json:"body"`
	Head  GiteaBranch `json:"head"`
	Base  GiteaBranch `json:"base"`
}

// GiteaBranch is one end of a pull request.
type GiteaBranch struct {
	Name   string `json:"label"`
	Commit string `json:"sha"`
}

// StartGitea returns a server that is ready for requests.
func StartGitea(tb TB) *Gitea {
	tb.Helper()
	dir, address := Dir(tb), Address(tb)
	command := []string{Program(tb, "gitea", "`make gitea` installs it in .tools/gitea/bin, where `make test` finds it")}
	config := writeFile(tb, dir, "app.ini", fmt.Sprintf(giteaConfig, dir, Loopback, Port(address)))
	if os.Geteuid() == 0 {
		Must(tb, os.Chown(dir, nobody, nobody))
		Must(tb, os.Chown(config, nobody, nobody))
		// syscall.Credential would do setpriv's job, but does not compile on Windows.
		setpriv, id := Program(tb, "setpriv", "install util-linux, or run the tests as a user other than root"), strconv.Itoa(nobody)
		command = []string{setpriv, "--reuid", id, "--regid", id, "--clear-groups", bringInto(tb, dir, command[0])}
	}
	start := func(args string) *Process {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Args = append(append(cmd.Args, "--config", config), strings.Fields(args)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "GITEA_WORK_DIR=" + dir, "PATH=" + os.Getenv("PATH")}
		return Start(tb, cmd)
	}
	run := func(args string) string {
		p := start(args)
		if p.Wait() != 0 {
			tb.Fatalf("gitea %s failed", args)
		}
		return strings.TrimSpace(p.Stdout())
	}
	run("migrate")
	run("admin user create --admin --username " + GiteaUser + " --email fleet@example.com --random-password --must-change-password=false")
	token := run("admin user generate-access-token --username " + GiteaUser + " --token-name tests --scopes all --raw")
	g := &Gitea{Process: start("web"), URL: "http://" + address, Token: token, tb: tb}
	Eventually(tb, "Gitea to answer", func() bool {
		if g.Exited() {
			tb.Fatal("gitea exited before it answered")
		}
		_, err := g.request(http.MethodGet, "/api/healthz", "")
		return err == nil
	})
	return g
}

// bringInto links or copies a program into a folder, because another user may be unable to reach a program under root's home.
func bringInto(tb TB, dir, program string) string {
	tb.Helper()
	program, err := filepath.EvalSymlinks(program)
	Must(tb, err)
	info, err := os.Stat(program)
	Must(tb, err)
	path := filepath.Join(dir, filepath.Base(program))
	if info.Mode()&0o005 != 0o005 || os.Link(program, path) != nil {
		// A file that this process wrote could be held open by a concurrent fork, and then fail to run as "text file busy".
		Must(tb, exec.Command("install", "-m", "0755", program, path).Run())
	}
	return path
}

// CreateRepository makes an empty private repository whose default branch is main, and returns its clone URL.
func (g *Gitea) CreateRepository(name string) string {
	g.tb.Helper()
	g.Do(http.MethodPost, "/user/repos", fmt.Sprintf(`{"name": %q, "private": true, "default_branch": "main"}`, name))
	return g.URL + "/" + GiteaUser + "/" + name + ".git"
}

// PullRequests lists all of a repository's pull requests, oldest first.
func (g *Gitea) PullRequests(repository string) (all []GiteaPullRequest) {
	g.tb.Helper()
	for number := 1; ; number++ {
		var page []GiteaPullRequest
		path := fmt.Sprintf("/repos/%s/%s/pulls?state=all&sort=oldest&page=%d", GiteaUser, repository, number)
		Must(g.tb, json.Unmarshal(g.Do(http.MethodGet, path, ""), &page))
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

// ClosePullRequest closes a pull request as a person would.
func (g *Gitea) ClosePullRequest(repository string, number int) {
	g.tb.Helper()
	g.Do(http.MethodPatch, fmt.Sprintf("/repos/%s/%s/pulls/%d", GiteaUser, repository, number), `{"state": "closed"}`)
}

// Do sends JSON to a path under /api/v1, and returns the reply, which must be a success.
func (g *Gitea) Do(method, path, body string) []byte {
	g.tb.Helper()
	reply, err := g.request(method, "/api/v1"+path, body)
	Must(g.tb, err)
	return reply
}

func (g *Gitea) request(method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(g.tb.Context(), method, g.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+g.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: WaitLimit}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: Gitea answered %s: %s", method, path, response.Status, bytes.TrimSpace(reply))
	}
	return reply, err
}
