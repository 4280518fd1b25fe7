package tracker

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket/tracker/trackertest"
)

func TestARemoteGivesThePlacesOfItsAPI(t *testing.T) {
	trackers := New(func(name string) string {
		if name == "GITHUB_API_URL" {
			return "https://hub.example.com:8443/api/v3"
		}
		return ""
	}, Options{})
	for remote, want := range map[string]string{
		"https://user:secret@GitHub.com:443/acme/shop.git/": "https://api.github.com/repos/acme/shop",
		"git@github.com:acme/shop.git":                      "https://api.github.com/repos/acme/shop",
		"ssh://git@ssh.github.com:443/acme/shop":            "https://api.github.com/repos/acme/shop",
		"https://acme.ghe.com/acme/shop":                    "https://api.acme.ghe.com/repos/acme/shop",
		"https://gitlab.com/acme/retail/shop.git":           "https://gitlab.com/api/v4/projects/acme%2Fretail%2Fshop",
		"git@hub.example.com:acme/shop.git":                 "https://hub.example.com:8443/api/v3/repos/acme/shop",
		"ssh://git@example.com:2222/a/b/c.git":              "https://example.com/api/v4/projects/a%2Fb%2Fc",
		"http://example.com/a/b/c.git": "http://example.com/a/api/v1/repos/b/c http://example.com/api/v4/projects/a%2Fb%2Fc " +
			"http://example.com/a/api/v4/projects/b%2Fc http://example.com/a/api/v3/repos/b/c",
		"https://example.com/shop.git": "", "https://example.com/../shop.git": "", "git://example.com/a/b": "",
		"/srv/git/shop.git": "", "../a:b/c": "", `C:\git\shop`: "", "file:///srv/git/shop.git": "",
	} {
		r, err := parseRemote(remote)
		var got []string
		if r != nil {
			places, _ := trackers.placesOf(r, dialects)
			for _, p := range places {
				got = append(got, trackers.forgeAt(p, "secret").repository.String())
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v; want %q", remote, got, err, want)
		}
	}
}

func TestBadArgumentsAreErrorsAndALocalPathIsNoForge(t *testing.T) {
	trackers, remote := New(noEnv, Options{}), trackertest.NewForge(t, trackertest.GitHub).CloneURL
	if f, err := trackers.Forge(t.Context(), t.TempDir(), "", "secret"); f != nil || err != nil {
		t.Errorf("for a local path, got %v, %v", f, err)
	}
	for _, test := range []struct{ remote, kind, token, want string }{
		{remote, "bitbucket", "secret", "not a kind of forge"},
		{remote, "", " ", "need a token"},
		{t.TempDir(), "gitea", "secret", "does not name a repository"},
		{"https://user:secret@/a/b", "", "secret", "must be an address"},
	} {
		_, err := trackers.Forge(t.Context(), test.remote, test.kind, test.token)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestAPlainServerIsToldFromAnOutage(t *testing.T) {
	t.Parallel()
	answer := trackertest.Answer
	for name, test := range map[string]struct {
		answer trackertest.Interceptor
		fails  bool
	}{
		"400":                {answer(400, "Bad request"), false},
		"401":                {answer(401, "", "WWW-Authenticate", `Basic realm="git"`), false},
		"401 in JSON":        {answer(401, `{"message":"Unauthorized"}`), false},
		"403":                {answer(403, "<html>"), false},
		"404":                {answer(404, ""), false},
		"405":                {answer(405, ""), false},
		"a page":             {answer(200, "<html>"), false},
		"other JSON":         {answer(200, "{}"), false},
		"a home page":        {answer(302, "", "Location", "/"), false},
		"a moved API":        {answer(301, "", "Location", "/api/v1/repos/acme/web"), true},
		"408":                {answer(408, ""), true},
		"429":                {answer(429, ""), true},
		"a limit as 403":     {answer(403, "", "X-RateLimit-Remaining", "0"), true},
		"503":                {answer(503, "<html>"), true},
		"a lost reply":       {trackertest.LoseReply, true},
		"too narrow a scope": {answer(403, `{"error":"insufficient_scope"}`), true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { test.answer(w, r, http.NotFoundHandler()) }))
			defer server.Close()
			trackers, remote := New(noEnv, Options{}), server.URL+"/git/acme/shop.git"
			if f, err := trackers.Forge(t.Context(), remote, "", "secret"); f != nil || (err != nil) != test.fails {
				t.Errorf("got %v, %v", f, err)
			}
			if f, err := trackers.Forge(t.Context(), remote, "gitlab", "secret"); f != nil || err == nil {
				t.Errorf("with a kind, got %v, %v", f, err)
			}
		})
	}
}

func TestAForgeIsFoundUnderAPath(t *testing.T) {
	t.Parallel()
	for name, repository := range map[string]struct{ path, body string }{
		"Gitea":  {"/code/api/v1/repos/acme/shop", `{"full_name":"acme/shop","has_pull_requests":true}`},
		"GitLab": {"/code/api/v4/projects/acme%2Fshop", `{"path_with_namespace":"acme/shop"}`},
	} {
		mux := http.NewServeMux()
		mux.HandleFunc(repository.path, func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(repository.body)) })
		server := httptest.NewServer(mux)
		t.Cleanup(server.Close)
		if f := forgeOf(t, server.URL+"/code/acme/shop.git", "", "secret"); f.Name != name {
			t.Errorf("got %s, want %s", f.Name, name)
		}
	}
}

// The remotes are built by hand, because a parsed ssh remote has its API on port 443, where a test cannot listen.
func TestOnlyAnSSHRemoteMayLackAWebServer(t *testing.T) {
	t.Parallel()
	plain, untrusted := httptest.NewServer(http.NotFoundHandler()), httptest.NewUnstartedServer(http.NotFoundHandler())
	defer plain.Close()
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed, trackers := rig.Address(t), New(noEnv, Options{})
	for _, test := range []struct {
		host           string
		overSSH, fails bool
	}{
		{closed, true, false},
		{plain.Listener.Addr().String(), true, false},
		{untrusted.Listener.Addr().String(), true, true},
		{closed, false, true},
	} {
		r := newRemote(url.URL{Scheme: "https", Host: test.host}, "acme/shop.git", test.overSSH)
		places, _ := trackers.placesOf(r, dialects)
		if f, err := trackers.probeAll(t.Context(), r, places, "secret", false); f != nil || (err != nil) != test.fails {
			t.Errorf("%+v: got %v, %v", test, f, err)
		}
	}
}
