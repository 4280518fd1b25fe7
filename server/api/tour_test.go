package api_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/worker/model/modeltest"
)

// tour makes requests that succeed, and notes which routes they reach.
type tour struct {
	fleet
	// reached maps each route that was called to the path of the last call.
	reached map[string]string
}

func (t tour) do(line, body string) response {
	t.Helper()
	reply := t.call(line, strings.NewReader(body))
	if reply.status >= http.StatusMultipleChoices {
		t.Fatalf("%s: HTTP %d %s", line, reply.status, reply.body)
	}
	if body != "" {
		contract, err := loadContract()
		check(t.T, err)
		method, path := api.Split(reply.route)
		check(t.T, contract.validate(body, "paths", path, method, "requestBody", "content", "application/json", "schema"))
	}
	_, t.reached[reply.route], _ = strings.Cut(line, " ")
	return reply
}

// start submits work, waits until it ends or pauses, and gives its path.
func (t tour) start(line, body string) string {
	t.Helper()
	path := t.do(line, body).header.Get("Location")
	t.do("GET "+path+"/events", "")
	return path
}

func TestEveryOperationAnswersAsTheDocumentSays(t *testing.T) {
	site := trackertest.New(t, trackertest.Cloud, 3)
	for _, variable := range site.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	visit := tour{fleet: startFleetWith(t, modeltest.Options{}, 0), reached: map[string]string{}}
	visit.write("skills/triage/SKILL.md", "---\ndescription: Sorts tickets\ntriggers: [ticket]\n---\nSort it.\n")
	visit.write("pipelines/keep.yaml", `steps:
  - {name: a, tool: artifact.save, params: {name: notes.md, content: kept}, approval: required}
  - {name: both, parallel: [{name: b, agent: helper, retry: {max: 1}}, {name: c, agent: helper, on_error: fallback, fallback: {agent: helper}}]}
  - {name: d, agent: helper, output_schema: {type: object, properties: {ok: {type: boolean}}, required: [ok]}}`)

	visit.write("triggers.yaml", "triggers:\n  yearly: {schedule: {cron: \"0 6 1 1 *\", timezone: UTC}, pipeline: keep}\n")

	visit.runs()
	visit.unknownWrite()
	visit.batches(site)
	visit.chats()
	visit.evaluations()
	for _, name := range []string{"ana", "ben", "cem"} {
		visit.do("POST /v1/tokens", `{"name": "`+name+`", "role": "member", "team": "shop", "expires_at": "2999-01-01T00:00:00Z"}`)
	}
	visit.do("POST /v1/tokens/ben/revoke", "")
	visit.do("GET /v1/tokens", "")
	visit.do("GET /v1/doctor", "")
	visit.do("POST /v1/doctor", `{"timeout_seconds": 5}`)
	for _, broken := range []string{"skills/broken/SKILL.md", "agents/broken.yaml", "pipelines/broken.yaml"} {
		visit.write(broken, "[")
	}
	for _, line := range []string{
		"GET /v1", "GET /v1/pipelines", "GET /v1/pipelines/@builtin/code-review", "GET /v1/pipelines/keep", "GET /v1/agents", "GET /v1/skills",
		"POST /v1/skills/triage/disable", "POST /v1/skills/triage/enable", "GET /v1/workers", "GET /v1/triggers", "GET /v1/spend?by=day", "GET /v1/calls",
		"GET /v1/definitions?name=code-review", "GET /v1/store/backup", "POST /v1/store/compact",
	} {
		visit.do(line, "")
	}
	document, err := os.ReadFile("openapi.json")
	check(t, err)
	if visit.do("GET /v1/openapi.json", "").body != string(document) {
		t.Error("the document that is served is not openapi.json")
	}
	for route, paged := range api.Routes() {
		if path, reached := visit.reached[route]; !reached {
			t.Errorf("no real reply of %q is checked against the document; call it in this test", route)
		} else if paged {
			visit.pages(path)
		}
	}
}

func (t tour) runs() {
	run := t.start("POST /v1/runs", `{"pipeline": "keep", "input": "A ticket", "max_cost_usd": 0}`)
	other := t.start("POST /v1/runs", `{"pipeline": "keep", "dry_run": false}`)
	t.start("POST /v1/runs", `{"pipeline": "keep"}`)
	t.start("POST /v1/runs", `{"pipeline": "keep", "dry_run": true}`)
	t.do("GET /v1/approvals", "")
	t.do("POST "+other+"/reject", `{"reason": "Not today"}`)
	t.do("POST "+run+"/approve", `{"by": "backend-1"}`)
	t.do("GET "+run+"/events", "")
	t.do("POST "+run+"/cancel", "")
	t.do("POST "+run+"/retry", `{}`)
	t.do("GET "+run+"/events", "")
	t.do("POST "+run+"/resume", `{"max_cost_usd": 1}`)
	for _, part := range []string{"/events", "", "/transcripts", "/audit", "/diff", "/artifacts/notes.md"} {
		t.do("GET "+run+part, "")
	}
	t.do("GET /v1/runs", "")
}

func (t tour) unknownWrite() {
	t.write("tools.yaml", `commands: {post: {run: [sh, -c, "exit 143"]}}`)
	t.write("pipelines/post.yaml", "steps: [{name: a, tool: post}]")
	run := t.start("POST /v1/runs", `{"pipeline": "post"}`)
	wantRefusal(t.T, t.call("POST "+run+"/retry", strings.NewReader(`{"from": "a"}`)), http.StatusConflict, "repeat_writes")
	wantRefusal(t.T, t.call("POST "+run+"/settle", strings.NewReader(`{"write": "a.1"}`)), http.StatusBadRequest, "happened")
	t.do("POST "+run+"/settle", `{"write": "a.1", "happened": true, "by": "backend-1"}`)
	for _, part := range []string{"/events", "/transcripts", "/audit"} {
		t.do("GET "+run+part, "")
	}
}

func (t tour) batches(site *trackertest.Server) {
	var tickets []string
	for number := 1; number <= 3; number++ {
		tickets = append(tickets, fmt.Sprintf(`{"key": %q, "url": %q, "title": "A ticket", "labels": ["api"]}`, site.Key(number), site.Page(number)))
	}
	list := `"tickets": [{"key": "T-1", "skip": true}, ` + strings.Join(tickets, ", ") + `]}`
	t.start("POST /v1/batches", `{"name": "sprint-scan", "dry_run": true, `+list)
	doomed := t.start("POST /v1/batches", `{"agent": "helper", "tickets": [{"key": "GONE-1", "title": "A ticket"}]}`)
	t.do("POST "+doomed+"/delete", "")
	t.start("POST /v1/runs", `{"agent": "helper", "ticket": {"key": "GONE-2", "title": "A ticket"}}`)
	t.do("POST /v1/tickets/delete", `{"key": "GONE-2"}`)
	batch := t.start("POST /v1/batches", `{"agent": "helper", "comment": true, "changed": true, "max_cost_usd": 0, `+list)
	t.do("POST "+batch+"/resume", `{"max_cost_usd": 0}`)
	t.do("GET "+batch+"/events", "")
	t.do("POST "+batch+"/cancel", "")
	t.do("POST "+batch+"/retry", "")
	t.do("GET "+batch+"/events", "")
	t.do("POST "+batch+"/resume", `{"max_cost_usd": 1}`)
	for _, part := range []string{"/events", "?tickets=false", "", "/tickets", "/writes"} {
		t.do("GET "+batch+part, "")
	}
	writes := decoded[[]protocol.Write](t.T, t.do("GET /v1/writes", ""), http.StatusOK)
	for i, verb := range []string{"apply", "reject"} {
		t.do("POST /v1/runs/"+writes[i].Run+"/writes/"+verb, fmt.Sprintf(`{"digest": %q}`, writes[i].Digest))
	}
	t.do("GET /v1/runs/"+writes[0].Run+"/writes", "")
	t.do("GET /v1/batches", "")
}

const checker = "system_prompt: Check it\noutput_schema: {type: object, properties: {ok: {type: boolean}}, required: [ok]}"

func (t tour) evaluations() {
	t.write("agents/checker.yaml", checker)
	t.write("agents/other.yaml", strings.Replace(checker, "it", "again", 1))
	batch := t.start("POST /v1/batches", `{"agent": "checker", "tickets": [{"key": "T-1"}, {"key": "T-2"}]}`)
	other := t.start("POST /v1/batches", `{"agent": "helper", "tickets": [{"key": "T-1"}, {"key": "T-3"}]}`)
	t.do("GET "+batch+"/compare/"+strings.TrimPrefix(other, "/v1/batches/"), "")
	for position, value := range []string{"true", `"no"`} {
		t.do("POST /v1/runs/"+protocol.TicketRunID(strings.TrimPrefix(batch, "/v1/batches/"), position+1)+"/correct", `{"values": {"ok": `+value+`}}`)
	}
	cases := `"cases": ` + t.do("GET /v1/cases/checker", "").body + `}`
	evaluation := t.start("POST /v1/evaluations", `{"variants": [{"name": "checker"}, {"name": "other"}], "max_cost_usd": 0, "repeat": 2, `+cases)
	t.do("POST "+evaluation+"/resume", `{"max_cost_usd": 1}`)
	t.do("GET "+evaluation+"/events", "")
	t.do("GET "+evaluation, "")
	t.do("POST "+t.start("POST /v1/evaluations", `{"variants": [{"name": "checker"}], "dry_run": true, `+cases)+"/cancel", "")
}

func (t tour) chats() {
	t.do("POST /v1/chats", `{"agent": "helper", "dry_run": true}`)
	chat := t.do("POST /v1/chats", `{"agent": "helper"}`).header.Get("Location")
	t.do("POST "+chat+"/messages", `{"text": "/pipelines"}`)
	t.start("POST "+chat+"/messages", `{"text": "Hello"}`)
	t.do("POST "+chat+"/resume", `{"max_cost_usd": 2}`)
	t.start("POST "+chat+"/messages", `{"text": "/run keep"}`)
	t.do("POST "+chat+"/cancel", "")
	t.start("POST "+chat+"/messages", `{"text": "/run keep"}`)
	for _, path := range []string{chat, chat + "/turns", "/v1/chats"} {
		t.do("GET "+path, "")
	}
}

// pages walks a list one item at a time, and expects the same items as in one large page.
func (t tour) pages(path string) {
	t.Helper()
	page := func(path string) (items []string, next string) {
		reply := t.call("GET "+path, nil)
		for _, item := range decoded[[]object](t.T, reply, http.StatusOK) {
			// A worker announces itself as time passes.
			delete(item, "last_seen")
			delete(item, "slots_in_use")
			items = append(items, fmt.Sprint(item))
		}
		next, _, _ = strings.Cut(strings.TrimPrefix(reply.header.Get("Link"), "<"), ">")
		return items, next
	}
	whole, _ := page(path + "?limit=1000")
	var walked []string
	for next := path + "?limit=1"; next != ""; {
		var items []string
		if items, next = page(next); len(items) > 1 {
			t.Errorf("%s gave %d items for a limit of 1", path, len(items))
		}
		walked = append(walked, items...)
	}
	if len(whole) == 0 || !slices.Equal(walked, whole) {
		t.Errorf("the pages of %s have\n%v\nand the whole list\n%v", path, walked, whole)
	}
	if past, next := page(path + "?offset=2147483647"); len(past) > 0 || next != "" {
		t.Errorf("past its end, %s has %v and links to %q", path, past, next)
	}
	wantRefusal(t.T, t.call("GET "+path+"?limit=0", nil), http.StatusBadRequest, "limit must be")
}
