package api_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/web"
)

const readToken = "a-token-for-viewers"

// leastRoles has every route of the API and of the pages, by the least role that may use it. A route's line may go on
// with a query or a body, in which {run} and {digest} stand for those of a staged write. The empty role needs no token.
var leastRoles = map[protocol.Role][]string{
	"": {"GET /static/{name}", "GET /sign-in/{code}", "POST /sign-in", "POST /sign-out"},
	protocol.Viewer: {
		"GET /v1", "GET /v1/openapi.json", "GET /v1/workers", "GET /v1/pipelines", "GET /v1/pipelines/{name...}", "GET /v1/agents", "GET /v1/skills",
		"GET /v1/definitions", "GET /v1/triggers", "GET /v1/spend ?by=batch", "GET /v1/calls", "GET /v1/approvals", "GET /v1/writes",
		"GET /v1/batches", "GET /v1/batches/{id}", "GET /v1/batches/{id}/tickets", "GET /v1/batches/{id}/events", "GET /v1/batches/{id}/writes",
		"GET /v1/runs", "GET /v1/runs/{id}", "GET /v1/runs/{id}/transcripts", "GET /v1/runs/{id}/diff", "GET /v1/runs/{id}/audit", "GET /v1/runs/{id}/artifacts/{name}",
		"GET /v1/runs/{id}/events", "GET /v1/runs/{id}/writes", "GET /v1/chats", "GET /v1/chats/{id}", "GET /v1/chats/{id}/turns",
		"GET /v1/cases/{name}", "GET /v1/batches/{id}/compare/{other}", "GET /v1/evaluations/{id}", "GET /v1/evaluations/{id}/events", "GET /v1/doctor",

		"/", "GET /{$}", "GET /batches", "GET /batches/{id}", "GET /batches/{id}/findings", "GET /batches/{id}/report/{format}", "GET /runs",
		"GET /runs/{id}", "GET /runs/{id}/transcripts", "GET /runs/{id}/diff", "GET /runs/{id}/artifacts/{name}", "GET /tickets ?key={key}", "GET /approvals", "GET /chat",
		"GET /chat/{id}", "GET /spend ?by=batch", "GET /workers", "GET /agents", "GET /pipelines", "GET /pipelines/{name...}",
		"GET /evaluations/{id}", "GET /evaluations/{id}/json",
	},
	protocol.Member: {
		"POST /v1/runs", "POST /v1/runs/{id}/resume", "POST /v1/runs/{id}/retry", "POST /v1/runs/{id}/cancel",
		"POST /v1/batches", `POST /v1/batches/{id}/resume {"max_cost_usd": 3}`, "POST /v1/batches/{id}/retry", "POST /v1/batches/{id}/cancel",
		"POST /v1/chats", `POST /v1/chats/{id}/messages {"text": "Hello"}`, `POST /v1/chats/{id}/resume {"max_cost_usd": 3}`, "POST /v1/chats/{id}/cancel",
		`POST /v1/runs/{id}/correct {"values": {"ok": true}}`, "POST /v1/evaluations", `POST /v1/evaluations/{id}/resume {"max_cost_usd": 3}`,
		"POST /v1/evaluations/{id}/cancel", "POST /v1/doctor",

		"GET /batches/new", "POST /batches", "POST /batches/preview", "POST /batches/{id}/resume max_cost=3", "POST /batches/{id}/retry",
		"POST /batches/{id}/cancel", "POST /runs/{id}/resume", "POST /runs/{id}/retry", "POST /runs/{id}/cancel", "POST /chat",
		"POST /chat/{id} text=Hello", "POST /chat/{id}/resume max_cost=3", "POST /chat/{id}/cancel", "GET /editor", "POST /editor/check",
		"POST /editor/add-step", "POST /runs/{id}/correct withdraw=yes", "POST /evaluations/{id}/resume max_cost=3", "POST /evaluations/{id}/cancel",
	},
	protocol.Approver: {
		"POST /v1/runs/{id}/approve", "POST /v1/runs/{id}/reject", `POST /v1/runs/{id}/settle {"happened": true}`,
		`POST /v1/runs/{id}/writes/apply {"digest": "{digest}"}`, `POST /v1/runs/{id}/writes/reject {"digest": "{digest}"}`,

		"POST /runs/{id}/decide answer=approve&approval={approval}", "POST /runs/{id}/settle write=a.1&happened=yes",
		"POST /writes/apply write={run}:{digest}", "POST /writes/reject write={run}:{digest}",
	},
	protocol.Admin: {
		"POST /v1/tokens", "GET /v1/tokens", "POST /v1/tokens/{name}/revoke", "POST /v1/skills/{name}/disable", "POST /v1/skills/{name}/enable",
		"POST /v1/batches/{id}/delete", `POST /v1/tickets/delete {"key": "{key}"}`,
		"GET /v1/store/backup", "POST /v1/store/compact", "POST /editor/save",
	},
}

// person has a token, and a browser that has signed in with it.
type person struct {
	fleet
	protocol.Identity
	token, cookie string
}

func (f fleet) signIn(identity protocol.Identity, token string) person {
	f.Helper()
	p := person{fleet: f, Identity: identity, token: token}
	p.cookie, _, _ = strings.Cut(p.send("POST /sign-in", "token="+token).header.Get("Set-Cookie"), ";")
	return p
}

func (f fleet) hire(role protocol.Role, team string) person {
	f.Helper()
	created, err := f.client().CreateToken(f.Context(), protocol.TokenRequest{Name: team + "-" + string(role), Role: role, Team: team})
	check(f.T, err)
	return f.signIn(protocol.Identity{Owner: protocol.Owner{User: created.Name, Team: team}, Role: role}, created.Token)
}

// send calls the API with the token, or a page with the cookie. It follows no redirect.
func (p person) send(line, body string, headers ...string) response {
	p.Helper()
	if strings.Contains(line, " /v1") {
		return p.call(line, strings.NewReader(body), append(headers, "Authorization: Bearer "+p.token)...)
	}
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(p.Context(), method, p.url+path, strings.NewReader(body))
	check(p.T, err)
	request.Header = http.Header{"Cookie": {p.cookie}, "Content-Type": {"application/x-www-form-urlencoded"}}
	request.Close = true
	reply, err := http.DefaultTransport.RoundTrip(request)
	check(p.T, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	check(p.T, err)
	return response{status: reply.StatusCode, header: reply.Header, body: string(text)}
}

// start submits work, and gives its id once it has ended or paused.
func (p person) start(line, body string, headers ...string) string {
	p.Helper()
	path := p.send(line, body, headers...).header.Get("Location")
	if !strings.HasPrefix(path, "/v1/chats") {
		p.send("GET "+path+"/events", "")
	}
	return path[strings.LastIndex(path, "/")+1:]
}

// holdings is one owner's work: a batch with a staged write, a run that has an artifact and waits for approval, a chat,
// and an evaluation that is paused.
type holdings struct{ team, key, batch, run, approval, chat, staged, digest, evaluation string }

func (p person) work(key string) holdings {
	p.Helper()
	h := holdings{team: p.Team, key: key}
	ticket := fmt.Sprintf(`{"key": %q, "title": "Plans for %[1]s"}`, key)
	// Every owner uses the same idempotency key.
	h.batch = p.start("POST /v1/batches", `{"agent": "helper", "comment": true, "tickets": [`+ticket+`]}`, "Idempotency-Key: nightly")
	h.run = p.start("POST /v1/runs", `{"pipeline": "asks", "ticket": `+ticket+`}`)
	h.chat = p.start("POST /v1/chats", `{"agent": "helper"}`)
	p.start("POST /v1/chats/"+h.chat+"/messages", `{"text": "About `+key+`"}`)
	h.evaluation = p.start("POST /v1/evaluations", `{"variants": [{"name": "checker"}], "max_cost_usd": 0, "cases": [{"ticket": `+ticket+`, "expect": {"ok": true}}]}`)
	write := decoded[[]protocol.Write](p.T, p.send("GET /v1/batches/"+h.batch+"/writes", ""), http.StatusOK)[0]
	h.staged, h.digest = write.Run, write.Digest
	h.approval = decoded[protocol.RunView](p.T, p.send("GET /v1/runs/"+h.run, ""), http.StatusOK).Approvals[0].ID
	return h
}

// absent is like h, with ids that name nothing.
func (h holdings) absent() holdings {
	h.key, h.batch, h.run, h.chat, h.staged, h.evaluation = "NONE-1", "b-aaaaaaaa", "r-bbbbbbbb", "c-cccccccc", "r-aaaaaaaa-1", "b-dddddddd"
	return h
}

func (h holdings) names() []string {
	return []string{h.key, h.staged, h.batch, h.run, h.chat, h.evaluation}
}

// try sends a line of leastRoles about some work, and gives the reply with all that a caller can read of it.
func (p person) try(route string, h holdings) (reply response, seen string) {
	p.Helper()
	id := h.run
	switch {
	case strings.Contains(route, "/batches/"):
		id = h.batch
	case strings.Contains(route, "/evaluations/"):
		id = h.evaluation
	case strings.Contains(route, "/chat"):
		id = h.chat
	case strings.Contains(route, "/writes"):
		id = h.staged
	}
	if route == "/" {
		route = "GET /nowhere"
	}
	parts := strings.SplitN(strings.NewReplacer(" ?", "?", "{id}", id, "{other}", id, "{run}", h.staged, "{digest}", h.digest, "{approval}", h.approval, "{key}", h.key,
		"{name...}", "asks", "{name}", "notes.md", "{format}", "md", "{$}", "").Replace(route)+"  ", " ", 3)
	reply = p.send(parts[0]+" "+parts[1], strings.TrimSpace(parts[2]))
	return reply, fmt.Sprint(reply.status, reply.header["Location"], reply.header["Set-Cookie"], reply.body)
}

// state is all that the shared token reads of some work.
func (f fleet) state(h holdings) (all string) {
	for _, path := range []string{"batches/" + h.batch, "runs/" + h.run, "chats/" + h.chat, "evaluations/" + h.evaluation} {
		all += f.call("GET /v1/"+path, nil).body
	}
	return all
}

func TestEveryRouteIsListedWithItsRole(t *testing.T) {
	var listed []string
	for _, routes := range leastRoles {
		for _, route := range routes {
			listed = append(listed, regexp.MustCompile(`^\S+( \S+)?`).FindString(route))
		}
	}
	served := slices.AppendSeq(web.New(web.Config{}).Routes(), maps.Keys(api.Routes()))
	for _, route := range slices.Concat(served, listed) {
		if !slices.Contains(listed, route) || !slices.Contains(served, route) {
			t.Errorf("%q must be both served and listed in leastRoles", route)
		}
	}
}

func TestEveryRouteAsEveryRoleOfTwoTeams(t *testing.T) {
	f := startFleet(t)
	f.write("pipelines/asks.yaml", `steps: [{name: a, tool: artifact.save, params: {name: notes.md, content: kept}}, {name: b, agent: helper, approval: required}]`)
	f.write("agents/checker.yaml", checker)
	f.write("triggers.yaml", "triggers:\n  RED-1: {team: red, schedule: \"0 6 1 1 *\", pipeline: asks}\n  OLD-1: {schedule: \"0 6 1 1 *\", pipeline: asks}\n")
	people := []person{f.signIn(protocol.Identity{Role: protocol.Admin}, token), f.signIn(protocol.Identity{Role: protocol.Viewer}, readToken)}
	for _, role := range protocol.Roles() {
		people = append(people, f.hire(role, "blue"), f.hire(role, "red"))
	}
	revoked := f.hire(protocol.Admin, "former")
	_, err := f.client().RevokeToken(t.Context(), revoked.User)
	check(t, err)
	red := people[slices.IndexFunc(people, func(p person) bool { return p.User == "red-member" })].work("RED-1")
	all := []holdings{red, people[0].work("OLD-1")}
	before := f.state(all[0]) + f.state(all[1])

	// What may change something comes last, so that the state can show that nothing before it did.
	var changes []func()
	for _, least := range protocol.Roles() {
		for _, route := range leastRoles[least] {
			for _, stranger := range []person{{fleet: f}, revoked} {
				if reply, seen := stranger.try(route, red); reply.status != http.StatusUnauthorized {
					t.Errorf("%s without a valid token: %s", route, seen)
				}
			}
			for _, p := range people {
				for _, h := range all {
					switch sees := p.Role == protocol.Admin || p.Team == "" || p.Team == h.team; {
					case !p.Role.Includes(least):
						p.isRefused(route, h, least)
					case !sees:
						p.findsNothing(route, h)
					case h != red:
					case strings.HasPrefix(route, http.MethodPost):
						changes = append(changes, func() { p.isLetIn(route, h) })
					default:
						p.isLetIn(route, h)
					}
				}
			}
		}
	}
	if after := f.state(all[0]) + f.state(all[1]); after != before {
		t.Errorf("refused requests changed\n%s\ninto\n%s", before, after)
	}
	for _, change := range changes {
		change()
	}
}

func (p person) isRefused(route string, h holdings, least protocol.Role) {
	p.Helper()
	if reply, seen := p.try(route, h); reply.status != http.StatusForbidden || !strings.Contains(seen, "needs the "+string(least)+" role") {
		p.Errorf("%s as %+v, want a refusal that names the %s role: %.600s", route, p.Identity, least, seen)
	}
}

// findsNothing checks that a list leaves the work out, and that its ids are answered like ids that name nothing.
func (p person) findsNothing(route string, h holdings) {
	p.Helper()
	_, seen := p.try(route, h)
	if regexp.MustCompile(`\{(id|run|key)\}`).MatchString(route) {
		for i, name := range h.names() {
			seen = strings.ReplaceAll(seen, name, h.absent().names()[i])
		}
		if _, want := p.try(route, h.absent()); seen != want {
			p.Errorf("%s as %s: got\n%s\nand for work that does not exist\n%s", route, p.User, seen, want)
		}
	}
	if i := slices.IndexFunc(h.names(), func(name string) bool { return strings.Contains(seen, name) }); i >= 0 {
		p.Errorf("%s shows %s to %s", route, h.names()[i], p.User)
	}
}

// lists are the routes that name no work, and show a team its own.
var lists = regexp.MustCompile(`^GET /(v1/)?(batches|runs|chats?|approvals|writes|calls|triggers|spend .*|tickets .*|\{\$\})$`)

// commandLineWords may stand in the API's replies and in downloads, but on no page and in no notice.
var commandLineWords = regexp.MustCompile(`[ +]--[a-z]+|agentfleet[ +](batch|run|chat|spend|serve)|(?i:idempoten)`)

func (p person) isLetIn(route string, h holdings) {
	p.Helper()
	reply, seen := p.try(route, h)
	// Only the first of the admins finds something to delete.
	isMissing := reply.status == http.StatusNotFound && strings.Contains(route, "{id}") && !strings.HasSuffix(route, "/delete")
	if isMissing || reply.status == http.StatusUnauthorized || reply.status == http.StatusForbidden || reply.status >= http.StatusInternalServerError {
		p.Errorf("%s as %+v: %.600s", route, p.Identity, seen)
	}
	if found := commandLineWords.FindString(seen); found != "" && !strings.Contains(route, "/v1") && reply.header.Get("Content-Disposition") == "" {
		p.Errorf("%s speaks of %q", route, found)
	}
	if lists.MatchString(route) && !slices.ContainsFunc(h.names(), func(name string) bool { return strings.Contains(seen, name) }) {
		p.Errorf("%s shows none of its team's work to %+v", route, p.Identity)
	}
}
