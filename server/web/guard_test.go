package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/web"
)

// pagesOf lists all that a viewer may open.
func pagesOf(batch string) []string {
	return []string{
		"/", "/batches", "/batches/" + batch, "/batches/" + batch + "/findings", "/runs", "/runs/r" + batch[1:] + "-1", "/approvals",
		"/chat", "/pipelines", "/pipelines/sprint-scan", "/pipelines/@builtin/code-review", "/agents", "/spend", "/workers",
	}
}

func actionsOn(batch string) []string {
	run := "/runs/r" + batch[1:] + "-1"
	return []string{
		"POST /batches", "POST /batches/preview", "POST /batches/" + batch + "/cancel", "POST /batches/" + batch + "/retry",
		"POST /batches/" + batch + "/resume", "POST " + run + "/cancel", "POST " + run + "/retry", "POST " + run + "/settle", "POST " + run + "/resume",
		"POST " + run + "/decide", "POST /writes/apply", "POST /writes/reject", "POST /editor/check", "POST /editor/save",
		"POST /chat", "POST /chat/c-aaaaaaaa", "POST /chat/c-aaaaaaaa/resume", "POST /chat/c-aaaaaaaa/cancel",
	}
}

func TestOnlyAnOperatorOnThisSiteChangesAnything(t *testing.T) {
	stranger := newBrowser(t)
	operator, viewer, form := stranger.signedIn(token), stranger.signedIn(readToken), batchForm("OPS-1,Secret plan,Open\n")
	id := operator.startBatch(form)
	for _, path := range append(pagesOf(id), "/batches/"+id+"/report/md", "/runs/r"+id[1:]+"-1/transcripts", "/nowhere") {
		stranger.visit("GET "+path, nil).is(http.StatusUnauthorized).has(`name="token"`).lacks("Secret plan")
	}
	for _, path := range pagesOf(id) {
		if body := viewer.get(path).has("read-only").Body.String(); strings.Count(body, "<button") != 1 {
			t.Errorf("%s offers a viewer more than signing out:\n%s", path, body)
		}
	}
	for _, action := range actionsOn(id) {
		stranger.visit(action, form).is(http.StatusUnauthorized)
		viewer.visit(action, form).is(http.StatusForbidden).has("read-only token")
		for _, from := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:8080", "Origin: null"} {
			operator.visit(action, form, from).is(http.StatusForbidden).has("another site")
		}
	}
	if status := operator.wantBatches(1)[0].Status; status != protocol.Running {
		t.Errorf("the batch is %s", status)
	}
	operator.visit("POST /batches", form, "Sec-Fetch-Site: same-origin", "Origin: http://127.0.0.1:7420").is(http.StatusSeeOther)
}

func TestASessionHoldsOnEveryDispatcherWithItsToken(t *testing.T) {
	b := newBrowser(t)
	for _, wrong := range []string{"", "wrong", token + "x"} {
		if reply := b.visit("POST /sign-in", url.Values{"token": {wrong}}).is(http.StatusUnauthorized); reply.Header().Get("Set-Cookie") != "" {
			t.Errorf("%q got a cookie", wrong)
		}
	}
	b.elsewhere(func(c *web.Config) { c.Auth.ReadToken = "" }).visit("POST /sign-in", nil).is(http.StatusUnauthorized)
	b.visit("POST /sign-in", url.Values{"token": {token}}, "Host: fleet.example.com").sets("Set-Cookie", "HttpOnly; Secure; SameSite=Lax")

	b = b.signedIn(token)
	if strings.Contains(b.cookie, token) {
		t.Errorf("the cookie holds the token: %s", b.cookie)
	}
	b.elsewhere(func(*web.Config) {}).get("/batches/new")
	b.elsewhere(func(c *web.Config) { c.Auth.Tokens = []string{"a-new-token"} }).visit("GET /", nil).is(http.StatusUnauthorized)
	b.keeping(b.visit("POST /sign-out", nil)).visit("GET /", nil).is(http.StatusUnauthorized)
	b.cookie = strings.Replace(b.cookie, "=", "=1", 1)
	b.visit("GET /", nil).is(http.StatusUnauthorized)
}

func TestTheLinkSignsInOnce(t *testing.T) {
	b := newBrowser(t)
	link := b.site.SignInPath()
	b.visit("GET "+link+"X", nil).is(http.StatusUnauthorized)
	b.keeping(b.visit("GET "+link, nil).is(http.StatusSeeOther)).get("/batches/new")
	b.visit("GET "+link, nil).is(http.StatusUnauthorized).has("has been used")
}

func TestSigningInLeadsOnlyToThisSite(t *testing.T) {
	b := newBrowser(t)
	for next, want := range map[string]string{
		"/runs?page=2": "/runs?page=2", "https://other.example/runs": "/runs", "//other.example": "/", `/\other.example`: "/",
		"https://a.example//other.example": "/", "javascript:x": "/", "": "/",
	} {
		if got := b.visit("POST /sign-in", url.Values{"token": {token}, "next": {next}}).Header().Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}
}

func TestOnlyKnownHostsAreServed(t *testing.T) {
	b := newBrowser(t)
	for _, host := range []string{"localhost:7420", "[::1]:7420", "192.0.2.7", "Fleet.example.com", "fleet.example.com:443"} {
		b.visit("GET /", nil, "Host: "+host).is(http.StatusUnauthorized)
	}
	for _, host := range []string{"other.example:7420", "localhost.other.example", "127.0.0.1.other.example", ""} {
		b.visit("POST /sign-in", url.Values{"token": {token}}, "Host: "+host).is(http.StatusMisdirectedRequest).has("public_url")
	}
}

func TestPagesHaveNothingInlineOrRemoteAndTextStaysText(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	const markup = "<img src=//other.example/x>\u202e"
	b.write("agents/odd.yaml", "system_prompt: Help.\ndescription: \"<img src=//other.example/x>\"\n")
	id := b.startBatch(url.Values{
		"tickets": {`{"key": "<i>1", "title": "` + markup + `", "description": "` + markup + `", "url": "javascript:x"}`},
		"name":    {"agent:odd"}, "dry_run": {"on"},
	})
	forbidden := regexp.MustCompile(`<style|<script>|<[^>]*\s(style|on\w+)=|(src|href)="(\w+:|//)|<img src=/|<i>|\x{202e}|ZgotmplZ`)
	for _, path := range append(pagesOf(id), "/batches/new", "/editor") {
		reply := b.get(path).sets("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';").
			sets("Content-Security-Policy", "frame-ancestors 'none'").sets("Cache-Control", "no-store")
		if found := forbidden.FindString(reply.Body.String()); found != "" {
			t.Errorf("%s has %q", path, found)
		}
	}
	b.get("/runs/r" + id[1:] + "-1").has("&lt;img src=//other.example/x&gt;")
	b.get("/batches/"+id+"/report/html").sets("Content-Disposition", "attachment").sets("X-Content-Type-Options", "nosniff")
}
