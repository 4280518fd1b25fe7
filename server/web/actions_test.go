package web_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/web"
	"agentfleet/worker/model/modeltest"
)

const fromScript = "Agentfleet-Fragment: 1"

// actor is a signed-in browser at a fleet that runs its work, and posts to a tracker.
type actor struct {
	browser
	f    *fleettest.Fleet
	jira *trackertest.Server
}

func newActor(t *testing.T, provider modeltest.Options) actor {
	t.Helper()
	f, jira := fleettest.Start(t, fleettest.Options{Provider: provider}), trackertest.New(t, trackertest.Cloud, 4)
	fleet := service.New(service.Config{
		Store: f.Store, Dispatcher: f.Dispatcher, Workspace: func() *config.Workspace { return config.Load(f.Dir) },
		Getenv: jira.Getenv(modeltest.KeyEnv + "=" + modeltest.Key), BatchConcurrency: 4, Log: f.Log,
	})
	b := browser{TB: t, dir: f.Dir, config: web.Config{Service: fleet, Auth: service.Authenticator{Store: f.Store, Tokens: []string{token}}, Log: f.Log}}
	return actor{b.elsewhere(func(*web.Config) {}).signedIn(token), f, jira}
}

// as signs a new person of the team shop in.
func (a actor) as(name string, role protocol.Role) actor {
	a.Helper()
	return a.holding(protocol.TokenRequest{Name: name, Role: role, Team: "shop"})
}

// stranger signs a member of another team in.
func (a actor) stranger() actor {
	a.Helper()
	return a.holding(protocol.TokenRequest{Name: "sam", Role: protocol.Member, Team: "bank"})
}

func (a actor) holding(request protocol.TokenRequest) actor {
	a.Helper()
	made, err := a.f.CreateToken(a.f.Ctx, service.Process, request)
	check(a.TB, err)
	a.cookie = ""
	a.browser = a.signedIn(made.Token)
	return a
}

// scan runs a pipeline on the first tickets of the tracker until it rests, and stages the results as comments.
func (a actor) scan(pipeline string, tickets int, want protocol.Counts) string {
	a.Helper()
	a.write("pipelines/test.yaml", pipeline)
	rows := []string{"Issue key,Summary"}
	for i := 1; i <= tickets; i++ {
		rows = append(rows, a.jira.Key(i)+",A ticket")
	}
	id := a.startBatch(url.Values{"tickets": {strings.Join(rows, "\n")}, "name": {"test"}, "comment": {"on"}})
	a.f.AwaitBatch(id, want)
	return id
}

// press sends a form as the script does.
func (a actor) press(path string, form url.Values) page {
	a.Helper()
	return a.visit("POST "+path, form, fromScript).is(http.StatusOK)
}

// poll asks for a page as the script does while it shows the notice of an earlier reply.
func (a actor) poll(path string, shown page) page {
	a.Helper()
	return a.visit("GET "+path, nil, fromScript, "Agentfleet-Notice: "+shown.Header().Get("Agentfleet-Notice"))
}

var commandLineWords = regexp.MustCompile("--[a-z]|agentfleet [a-z]|`|idempotency|in the API")

// notifies checks that the notice in a reply to the script has the words, and none of the command line's.
func (p page) notifies(words ...string) page {
	p.Helper()
	fields, err := url.ParseQuery(p.Header().Get("Agentfleet-Notice"))
	check(p.TB, err)
	got := fields.Get("text")
	if commandLineWords.MatchString(got) || slices.ContainsFunc(words, func(want string) bool { return !strings.Contains(got, want) }) {
		p.Errorf("%s: the notice is %q, want %q in it", p.line, got, words)
	}
	return p
}

// hidden gives the distinct values of a page's hidden fields of one name.
func (p page) hidden(name string) (values []string) {
	for _, match := range regexp.MustCompile(`name="`+name+`" value="([^"]+)"`).FindAllStringSubmatch(p.Body.String(), -1) {
		values = append(values, html.UnescapeString(match[1]))
	}
	return slices.Compact(values)
}

func TestCancellingAndResumingSayWhatHappened(t *testing.T) {
	t.Parallel()
	held, release := fleettest.Latch(t)
	a := newActor(t, fleettest.Holding("second", held))
	done := a.scan(fleettest.OneStep, 1, protocol.Counts{Total: 1, Completed: 1})
	a.press("/batches/"+done+"/cancel", nil).notifies("The batch had already ended")
	a.press("/runs/"+protocol.TicketRunID(done, 1)+"/cancel", nil).notifies("The run of OPS-1 had already ended")
	a.press("/batches/"+done+"/resume", nil).notifies("nothing to resume")
	a.press("/batches/"+done+"/retry", nil).notifies("nothing to retry")

	run, err := a.f.SubmitRun(a.f.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Agent: "second", MaxCost: new(protocol.Money(1))}, Input: "x"})
	check(t, err)
	path := "/runs/" + run.ID
	a.f.AwaitRun(run.ID, protocol.Paused)
	a.press(path+"/resume", url.Values{"max_cost": {"ten"}}).notifies(`"ten" is not an amount`)
	tooSmall := a.visit("POST "+path+"/resume", url.Values{"max_cost": {"0.000001"}}).is(http.StatusSeeOther)
	a.f.AwaitRun(run.ID, protocol.Paused)
	notice, _, _ := strings.Cut(tooSmall.Header().Get("Set-Cookie"), ";")
	a.visit("GET "+path, nil, "Cookie: "+a.cookie+"; "+notice).has("The run is paused. The next call").lacks("Resumed")

	a.press(path+"/resume", url.Values{"max_cost": {"5"}}).notifies("Resumed.")
	a.press(path+"/resume", url.Values{"max_cost": {"5"}}).notifies("was running already")
	a.f.AwaitInFlight(1)
	a.press(path+"/resume", url.Values{"max_cost": {"0"}}).notifies("the cap is the new total")
	a.press(path+"/cancel", nil).notifies("Cancelled.")
	a.press(path+"/cancel", nil).notifies("was cancelled already")
	a.press(path+"/resume", nil).notifies("retry it")
	a.f.AwaitRun(run.ID, protocol.Cancelled)

	retrying := a.press(path+"/retry", nil).notifies("Retrying.")
	a.press(path+"/retry", nil).notifies("under way already")
	if got := a.poll(path, retrying).Header().Get("Agentfleet-Notice"); got != "" {
		t.Errorf("a notice that is still true was replaced by %s", got)
	}
	release()
	a.f.AwaitRun(run.ID, protocol.Completed)
	a.poll(path, retrying).notifies("The run has completed.")
	a.press(path+"/retry", nil).notifies("choose a step")
}

func TestARetryThatIsSentTwiceHappensOnce(t *testing.T) {
	t.Parallel()
	a := newActor(t, fleettest.Answering(modeltest.Answer{}))
	id := a.f.Submit(fleettest.PlainStep, "x")
	a.f.AwaitRun(id, protocol.Completed)
	form := url.Values{"from": {"a"}, "once": {"one press"}}
	a.press("/runs/"+id+"/retry", form)
	a.f.AwaitRun(id, protocol.Completed)
	a.press("/runs/"+id+"/retry", form).notifies("sent already")
	if attempts := a.f.AwaitRun(id, protocol.Completed).Steps[0].Attempts; attempts != 2 {
		t.Errorf("the step ran %d times, want 2", attempts)
	}
}

func TestRefusalsOnThePagesNameNoCommand(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	for _, path := range []string{"/runs/r-aaaaaaaa", "/runs/b-aaaaaaaa", "/batches/b-aaaaaaaa", "/batches/r-aaaaaaaa", "/chat/c-aaaaaaaa", "/approvals?batch=x"} {
		if body := b.visit("GET "+path, nil, fromScript).is(http.StatusNotFound).Body.String(); commandLineWords.MatchString(body) {
			t.Errorf("%s says %s", path, body)
		}
	}
}

func TestAQuestionShowsEnoughToDecideAndWhoDecided(t *testing.T) {
	t.Parallel()
	laptop := newActor(t, modeltest.Options{})
	member, ana, ben := laptop.as("mia", protocol.Member), laptop.as("ana", protocol.Approver), laptop.as("ben", protocol.Approver)
	const asks = `steps: [{name: judge, agent: first, approval: required, input: "Judge ${ticket.key}"}]`
	id, other := member.scan(asks, 1, protocol.Counts{Total: 1, Pending: 1}), laptop.scan(asks, 2, protocol.Counts{Total: 2, Pending: 2})
	run := protocol.TicketRunID(id, 1)
	for _, path := range []string{"/approvals?batch=" + id, "/runs/" + run} {
		ana.get(path).has("Run the step <code>judge</code> for OPS-1?", "A ticket", "of test", "by mia for team shop", " UTC</time>", `href="/batches/`+id, "Judge OPS-1", "first, on ")
		member.get(path).has("approver role must answer").lacks("/decide")
	}
	laptop.get("/approvals?batch="+other).has("OPS-2").lacks(run, "Started")
	laptop.f.AwaitRun(laptop.f.Submit(`steps: [{name: a, agent: first, approval: required}]`, "The staged changes"), protocol.Paused)
	laptop.get("/approvals").has("<dt>Input<dd>The staged changes", run)

	form := url.Values{"approval": ana.get("/approvals").hidden("approval"), "answer": {"approve"}}
	ana.press("/runs/"+run+"/decide", form).notifies("Approved.").has("<strong>Approved</strong> by ana")
	ana.press("/runs/"+run+"/decide", form).notifies("approved already by ana")
	ben.press("/runs/"+run+"/decide", with(form, "answer", "reject")).notifies("your answer does not count").has("<strong>Approved</strong> by ana")

	laptop.f.AwaitBatch(id, protocol.Counts{Total: 1, Completed: 1})
	member.get("/approvals").has("approver role must answer", "by mia for team shop", "<dt>Staged", `href="/batches/`+id).lacks("/writes/")
	laptop.get("/approvals?batch=" + other).lacks("Write to")
	ben.press("/writes/apply", url.Values{"write": ben.get("/approvals").hidden("write")}).has("<strong>Posted</strong> by ben")
}

func TestPostingAllReportsEachOutcome(t *testing.T) {
	t.Parallel()
	a := newActor(t, modeltest.Options{})
	all := protocol.Counts{Total: 4, Completed: 4}
	older := a.get("/approvals?batch=" + a.scan(fleettest.OneStep, 4, all)).hidden("write")
	a.f.Provider.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: "Another view."} })
	writes := url.Values{"write": a.get("/approvals?batch=" + a.scan(fleettest.OneStep, 4, all)).hidden("write")}
	a.visit("GET /approvals?page=2", nil).is(http.StatusSeeOther).sets("Location", "/approvals")

	last := url.Values{"write": writes["write"][3:]}
	a.visit("POST /writes/reject", last).is(http.StatusOK).has("cannot be posted afterwards", `name="confirmed"`)
	a.press("/writes/reject", last).notifies("Rejected 1 write.").lacks("the web pages")
	a.press("/writes/reject", last).notifies("1 write had been rejected already.")

	a.jira.Intercept(trackertest.Answer(http.StatusUnauthorized, "{}"))
	a.press("/writes/apply", writes).notifies("1 write failed (OPS-1", "3 writes still to post (the tracker would refuse")
	a.jira.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		if strings.Contains(r.URL.Path, "/issue/") {
			tracker = http.NotFoundHandler()
		}
		tracker.ServeHTTP(w, r)
	})
	a.press("/writes/apply", writes).notifies("3 writes failed (the first, OPS-1")
	a.jira.Intercept(func(w http.ResponseWriter, r *http.Request, tracker http.Handler) {
		if strings.Contains(r.URL.Path, "OPS-1") {
			tracker = http.NotFoundHandler()
		}
		tracker.ServeHTTP(w, r)
	})
	a.press("/writes/apply", writes).notifies("Posted 2 writes. 1 write had been rejected already. 1 write failed (OPS-1")
	a.jira.Intercept(nil)
	a.press("/writes/apply", writes).notifies("Posted 1 write. 2 writes had been posted already.")
	a.press("/writes/apply", url.Values{"write": older[:1]}).notifies("Left out 1 write, since a later scan")
	if got := len(a.jira.Writes()); got != 3 {
		t.Errorf("the tracker got %d writes, want 3", got)
	}

	a.jira.Intercept(trackertest.Answer(http.StatusTooManyRequests, "{}", "Retry-After", "600"))
	newest := a.get("/approvals?batch=" + a.scan(fleettest.OneStep, 4, all)).hidden("write")
	a.press("/writes/apply", url.Values{"write": newest[1:]}).notifies("3 writes still to post (wait 10m", "rate limit")
}

func TestAChatsFormsHappenOnceAndKeepWhatWasTyped(t *testing.T) {
	t.Parallel()
	laptop := newActor(t, modeltest.Options{})
	a := laptop.as("mia", protocol.Member)
	form := url.Values{"agent": {"first"}, "max_cost": {"0"}, "once": a.get("/chat").hidden("once")}
	a.visit("POST /chat", with(with(form, "max_cost", "ten"), "dry_run", "on")).is(http.StatusBadRequest).
		has("not an amount", `value="ten"`, `value="first" checked`, `name="dry_run" checked`)
	chat := a.visit("POST /chat", form).is(http.StatusSeeOther).Header().Get("Location")
	a.visit("POST /chat", form).sets("Location", chat)
	view := func() protocol.ChatView {
		view, err := a.f.GetChat(a.f.Ctx, service.Process, strings.TrimPrefix(chat, "/chat/"))
		check(t, err)
		return view
	}

	message := url.Values{"text": {"Hello"}, "once": a.get(chat).hidden("once")}
	a.visit("POST "+chat, with(message, "text", "/nothing here")).is(http.StatusBadRequest).has("no command", "/nothing here</textarea>")
	a.visit("POST "+chat, message).is(http.StatusSeeOther)
	turn := a.f.AwaitRun(view().OpenRun, protocol.Paused).ID
	a.press(chat+"/cancel", url.Values{"turn": {"r-aaaaaaaa"}}).notifies("had already ended")
	a.press(chat+"/resume", url.Values{"max_cost": {"2"}})
	a.f.AwaitRun(turn, protocol.Completed)
	a.press(chat, message).notifies("had arrived already")
	a.press(chat+"/cancel", nil).notifies("had already ended")
	if got := view(); got.Turns != 1 {
		t.Errorf("the chat has %d turns, want 1", got.Turns)
	}
	a.get(chat).has("Started by mia for team shop", `"speaker">mia<`, "mia raised the cap")
	a.get("/chat").has("started by mia for team shop")

	chat = laptop.visit("POST /chat", with(form, "max_cost", "2")).is(http.StatusSeeOther).Header().Get("Location")
	a.f.Provider.SetScript(func(modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Minute}
	})
	laptop.press(chat, message)
	rig.Eventually(t, "the turn to say what it waits for", func() bool {
		return strings.Contains(laptop.get(chat).Body.String(), "Waiting for the rate limit of")
	})
	laptop.get(chat).lacks("Started", "speaker")
	laptop.press(chat+"/cancel", nil).notifies("Stopped.")
}
