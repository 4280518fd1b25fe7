package finder_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/protocol"
)

const wiki = "mcp:\n  wiki:\n    command: [SELF, server]\n    env: [TOKEN]\n"

func TestAServersToolsAreListedAndOnlyTheOperatorSaysWhatTheyDo(t *testing.T) {
	t.Parallel()
	b := newBench(t, wiki+"    approval: required\n    tools: {get_pid: {effect: read, approval: none}}", "wiki.*, wiki.echo")
	equal(t, "tools", strings.ReplaceAll(b.names(), "wiki.", ""), "crash echo get_env get_pid hang lookahead picture refuse sorry summary")
	b.scope.Grant.Tools = []string{"wiki.get_*"}
	tools, err := b.finder.List(t.Context(), b.scope)
	b.check(err)
	equal(t, "tools", b.names(), "wiki.get_env wiki.get_pid")
	equal(t, "effects", [2]protocol.Effect{tools[0].Effect, tools[1].Effect}, [2]protocol.Effect{"write", "read"})
	equal(t, "approvals", [2]bool{tools[0].Approval, tools[1].Approval}, [2]bool{true, false})
	b.fails("wiki.ecko", `{}`, missing, `did you mean "echo"?`)

	misspelled := newBench(t, wiki+"    tools: {crahs: {approval: required}}", "wiki.*")
	misspelled.fails("wiki.crash", `{}`, missing, `settings for "crahs"`, `did you mean "crash"?`)
}

func TestResultsOfEveryKind(t *testing.T) {
	t.Parallel()
	b := newBench(t, wiki, "wiki.*")
	b.gives("wiki.echo", `{"id":12345678901234567891}`, `{"id":12345678901234567891}`, true)
	b.gives("wiki.summary", `{}`, `{"count":2,"text":"two"}`, true)
	b.gives("wiki.picture", `{}`, "A chart\n[an image left out: image/png, 3 bytes]\nIts caption", false)
	b.gives("wiki.get_env", `{}`, "[redacted TOKEN]|", false)
	b.gives("wiki.lookahead", `{"name":"y"}`, "ran", false)
	b.fails("wiki.sorry", `{}`, failed, "no page for [redacted TOKEN]")
	b.fails("wiki.refuse", `{}`, failed, "not today")
	b.fails("wiki.echo", `{"id":"seven"}`, failed, "id: got string, want integer")
	equal(t, "the server's log", b.read("log"), "start echo refuse ")
}

func TestAServerMayLogOnStandardOutput(t *testing.T) {
	t.Parallel()
	b := newBench(t, "mcp: {wiki: {command: [SELF, chatty], env: [TOKEN]}}", "wiki.*")
	for i := range 3 {
		arguments := `{"id":` + strconv.Itoa(i) + `}`
		b.gives("wiki.echo", arguments, arguments, true)
	}
	b.fails("wiki.crash", `{}`, cutOff, "exit status 7", "Listening with [redacted TOKEN]")
	equal(t, "the server's log", b.read("log"), "echo echo echo crash ")
}

func TestStepsShareOneServerWhichStopsWithTheFinder(t *testing.T) {
	t.Parallel()
	b := newBench(t, wiki, "wiki.*")
	var steps sync.WaitGroup
	for i := range 20 {
		steps.Go(func() {
			arguments := `{"id":` + strconv.Itoa(i) + `}`
			if output, err := b.use(t.Context(), "wiki.echo", []byte(arguments)); err != nil || output.Text != arguments {
				t.Errorf("%s gave %q, %v", arguments, output.Text, err)
			}
		})
	}
	steps.Wait()
	b.check(b.finder.Close())
	equal(t, "the server's log", b.read("log"), "start "+strings.Repeat("echo ", 20)+"stop ")
	b.fails("wiki.echo", `{}`, failed, "stopping")
}

func TestAnIdleServerIsStoppedAndStartedAgain(t *testing.T) {
	t.Parallel()
	b := newBench(t, wiki, "wiki.*", time.Millisecond)
	b.names()
	b.await("the stop", func() bool { return b.read("log") == "start stop " })
	b.gives("wiki.summary", `{}`, `{"count":2,"text":"two"}`, true)
}

func TestAServerThatDiesIsRestartedAndNoCallIsSentTwice(t *testing.T) {
	t.Parallel()
	b := newBench(t, wiki, "wiki.*")
	b.fails("wiki.crash", `{}`, cutOff, "exit status 7", "out of memory with [redacted TOKEN]")
	pid, err := strconv.Atoi(b.output("wiki.get_pid", `{}`).Text)
	b.check(err)

	// The tool is found before the server dies, so the call itself has to move to a new process.
	echo, err := b.finder.Find(t.Context(), b.scope, "wiki.echo")
	b.check(err)
	server, err := os.FindProcess(pid)
	b.check(err)
	b.check(server.Kill())
	b.await("the death", func() bool { return server.Kill() != nil })
	_, err = echo.Run(t.Context(), toolCall(`{}`))
	b.check(err)
	equal(t, "the servers' log", b.read("log"), "start crash start start echo ")
}

func TestAServerThatTimesOutIsReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t, wiki+"    tools: {hang: {timeout: 50ms}}", "wiki.*")
	first := b.output("wiki.get_pid", `{}`).Text
	b.fails("wiki.hang", `{}`, cutOff, "timeout of 50ms")
	if b.output("wiki.get_pid", `{}`).Text == first {
		t.Error("the stuck server is still in use")
	}
}

func TestATimeoutHoldsWhenAServerStopsReading(t *testing.T) {
	t.Parallel()
	b := newBench(t, "mcp: {wiki: {command: [SELF, deaf], tools: {echo: {timeout: 200ms}}}}", "wiki.*")
	b.fails("wiki.echo", `{"text":"`+strings.Repeat("x", 1<<20)+`"}`, cutOff, "timeout of 200ms")
}

// site is an MCP server over HTTP that wants the secret, and can be made to misbehave.
type site struct {
	*httptest.Server
	handler atomic.Pointer[sdk.StreamableHTTPHandler]
	// after, if set, answers in the server's place once the server has acted.
	after atomic.Pointer[http.HandlerFunc]
	calls atomic.Int32
}

func newSite(t *testing.T, options sdk.StreamableHTTPOptions) (s *site, restart func()) {
	s = &site{}
	server := newServer(func(string) { s.calls.Add(1) })
	restart = func() {
		s.handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options))
	}
	restart()
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch after := s.after.Swap(nil); {
		case r.Header.Get("Authorization") != "Bearer "+secret:
			http.Error(w, "who are you?", http.StatusUnauthorized)
		case r.URL.Path == "/old":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		case after != nil:
			s.handler.Load().ServeHTTP(httptest.NewRecorder(), r)
			(*after)(w, r)
		default:
			s.handler.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		for session := range server.Sessions() {
			_ = session.Close()
		}
		s.Close()
	})
	return s, restart
}

func overHTTP(t *testing.T, address, variable string) bench {
	return newBench(t, `mcp: {wiki: {url: "`+address+`", headers: {authorization: "Bearer ${`+variable+`}"}}}`, "wiki.*")
}

func TestOverHTTPNoCallIsSentTwice(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]sdk.StreamableHTTPOptions{
		"with sessions": {}, "stateless": {Stateless: true}, "plain JSON": {JSONResponse: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, restart := newSite(t, options)
			b := overHTTP(t, s.URL+"/old", "TOKEN")
			b.gives("wiki.echo", `{"id":1}`, `{"id":1}`, true)
			restart()
			b.gives("wiki.echo", `{"id":2}`, `{"id":2}`, true)
			b.fails("wiki.refuse", `{}`, failed, "not today")
			for _, fault := range []http.HandlerFunc{
				func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
				func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
				func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/event-stream") },
			} {
				b := overHTTP(t, s.URL, "TOKEN")
				b.names()
				s.after.Store(&fault)
				b.fails("wiki.echo", `{}`, cutOff)
				b.gives("wiki.summary", `{}`, `{"count":2,"text":"two"}`, true)
				b.check(b.finder.Close())
			}
			b = overHTTP(t, s.URL, "TOKEN")
			b.names()
			s.after.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })))
			b.fails("wiki.echo", `{}`, failed, "Forbidden")
			equal(t, "calls", s.calls.Load(), 7)
		})
	}
}

func TestRelistingNoticesAServerThatHasGone(t *testing.T) {
	t.Parallel()
	s, restart := newSite(t, sdk.StreamableHTTPOptions{})
	b := overHTTP(t, s.URL, "TOKEN")
	b.scope.Relist = true
	listed := b.names()
	restart()
	equal(t, "the tools after a restart", b.names(), listed)
	s.Close()
	if _, err := b.finder.List(t.Context(), b.scope); err == nil {
		t.Error("the tools of a server that has gone were listed")
	}
}

func TestAServerThatCannotBeReachedPausesTheWork(t *testing.T) {
	t.Parallel()
	s, _ := newSite(t, sdk.StreamableHTTPOptions{})
	overHTTP(t, s.URL, "PIN").fails("wiki.echo", `{}`, missing, "Unauthorized")
	overHTTP(t, s.URL, "ABSENT_VARIABLE").fails("wiki.echo", `{}`, missing, "ABSENT_VARIABLE is not set")

	mover := httptest.NewServer(http.RedirectHandler(s.URL, http.StatusTemporaryRedirect))
	defer mover.Close()
	overHTTP(t, mover.URL, "TOKEN").fails("wiki.echo", `{}`, missing, "redirects", "not followed")
	equal(t, "calls", s.calls.Load(), 0)
}
