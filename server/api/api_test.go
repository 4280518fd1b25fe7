package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/api"
)

func TestEveryPathWantsTheToken(t *testing.T) {
	f := startFleet(t)
	for _, line := range []string{"GET /v1/", "GET /v1", "GET /v1/batches", "GET /v1/runs/r-7k2m9xq4/events", "POST /v1/runs", "GET /v1/spend"} {
		for _, offered := range []string{"", "Bearer", "Bearer wrong", "Bearer " + token[:5], "Bearer " + token + "x", "Basic " + token, token} {
			reply := f.call(line, strings.NewReader(`{"agent": "helper", "input": "x"}`), "Authorization: "+offered)
			wantRefusal(t, reply, http.StatusUnauthorized, "token")
		}
	}
	if reply := f.call("GET /v1/runs", nil, "Authorization: bearer "+token); reply.body != "[]\n" {
		t.Errorf("with the token, got %d %s", reply.status, reply.body)
	}
}

func TestBadRequestsAreExplainedAndStartNothing(t *testing.T) {
	f := startFleet(t)
	one := ticketList(1, "")
	for _, c := range []struct {
		line, body string
		status     int
		words      string
	}{
		{"POST /v1/runs", `{"agent": "helper", "dryrun": true}`, 400, `unknown field "dryrun"; did you mean "dry_run"?`},
		{"POST /v1/runs", `{"agent": "helper", "base_url": "http://127.0.0.1:1"}`, 400, `unknown field "base_url"`},
		{"POST /v1/runs", `{"agent": "../agents/helper.yaml", "input": "x"}`, 400, `agent`},
		{"POST /v1/runs", `{"agent": "helpr", "input": "x"}`, 400, `did you mean "helper"?`},
		{"POST /v1/runs", `{"agent": "helper", "dry_run": "yes"}`, 400, `"dry_run" cannot be a JSON string`},
		{"POST /v1/runs", `{"agent": "helper", "max_cost_usd": -1}`, 400, `not an amount`},
		{"POST /v1/runs", `{"agent": "helper"} {}`, 400, `one JSON object`},
		{"POST /v1/runs", `[]`, 400, `must be a JSON object`},
		{"POST /v1/runs", `{"input": ` + strings.Repeat("[", 20_000), 400, `depth`},
		{"POST /v1/batches", ``, 400, `ends before its JSON does`},
		{"POST /v1/batches", `{"name": "helper"}`, 400, `no "tickets"`},
		{"POST /v1/batches", `{"name": "helper", "tickets": "/srv/tickets.csv"}`, 400, `must be a list`},
		{"POST /v1/batches", `{"name": "helper", "tickets": []}`, 400, `at least one ticket`},
		{"POST /v1/batches", `{"name": "helper", "tickets": [` + one + `, {"titel": "x"}]}`, 400, `ticket 2 has an unknown field "titel"; did you mean "title"?`},
		{"POST /v1/batches", `{"name": "helper", "tickets": [` + one, 400, `ends before its JSON does`},
		{"POST /v1/batches", `{"name": "helper", "tickets": [` + one + `], "tickets": []}`, 400, `twice`},
		{"POST /v1/batches", `{"name": "helper", "tickets": [` + one + `], "max_cost": 1}`, 400, `did you mean "max_cost_usd"?`},
		{"POST /v1/batches/b-7k2m9xq4/cancel", ``, 404, `b-7k2m9xq4`},
		{"GET /v1/batches/b-7k2m9xq4/events", ``, 404, `b-7k2m9xq4`},
		{"GET /v1/batches?limit=1001", ``, 400, `limit must be a whole number from 1 to 1000`},
		{"GET /v1/spend?from=yesterday", ``, 400, `not a day`},
		{"DELETE /v1/runs", ``, 404, `there is no DELETE`},
	} {
		t.Run(c.words, func(t *testing.T) { wantRefusal(t, f.call(c.line, strings.NewReader(c.body)), c.status, c.words) })
	}
	for _, list := range []string{"runs", "batches", "calls"} {
		if reply := f.call("GET /v1/"+list, nil); reply.body != "[]\n" {
			t.Errorf("%s: got %s", list, reply.body)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

// rawPost sends a body for as long as the server takes it, and reads the reply meanwhile.
func (f fleet) rawPost(path string, length int64, body io.Reader) response {
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	check(f.T, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: fleet\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", path, token, length)
	go func() { _, _ = io.Copy(conn, body) }()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(f.T, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	check(f.T, err)
	return response{status: reply.StatusCode, body: string(text)}
}

func TestOversizedBodiesAreRefusedUnread(t *testing.T) {
	f := startFleet(t)
	wantRefusal(t, f.rawPost("/v1/runs", 1<<30, strings.NewReader("")), 413, "the request is larger than the limit of 64 MiB")
	wantRefusal(t, f.rawPost("/v1/batches", 1<<40, strings.NewReader("")), 413, "the request is larger than the limit")
	neverEnding := io.MultiReader(strings.NewReader(`{"name": "helper", "tickets": [{"key": "A-1"}, {"title": "`), endless{})
	wantRefusal(t, f.rawPost("/v1/batches", 1<<30, neverEnding), 413, "ticket 2 is larger than the limit")
}

func TestOptionsMayFollowTheTickets(t *testing.T) {
	f := startFleet(t)
	reply := f.call("POST /v1/batches", strings.NewReader(`{"tickets": [`+ticketList(2, "")+`], "agent": "helper", "dry_run": true}`))
	batch := decoded[protocol.BatchView](t, reply, http.StatusCreated)
	check(t, f.client().Watch(t.Context(), api.Batch, batch.ID, &recorder{}))
	batch = decoded[protocol.BatchView](t, f.call("GET "+reply.header.Get("Location"), nil), http.StatusOK)
	if !batch.DryRun || batch.Trigger != protocol.TriggerAPI || batch.Counts.Completed != 2 || len(batch.Tickets) != 2 || len(f.model.Requests()) != 0 {
		t.Errorf("got %+v after %d calls", batch, len(f.model.Requests()))
	}
}

func TestALargeBatchStreamsAndStartsOnlyIfItEndsWell(t *testing.T) {
	f := startFleet(t)
	large := `{"agent": "helper", "tickets": [` + ticketList(11, `, "skip": true, "description": "`+strings.Repeat("x", 900<<10)+`"`) + `]`
	wantRefusal(t, f.call("POST /v1/batches", strings.NewReader(large+`, "dry_run": true}`)), 400, `"tickets" must be the last field`)
	if reply := f.call("GET /v1/batches", nil); reply.body != "[]\n" {
		t.Fatalf("a refused batch is listed: %s", reply.body)
	}
	batch := decoded[protocol.BatchView](t, f.call("POST /v1/batches", strings.NewReader(large+`}`)), http.StatusCreated)
	if batch.Counts.Total != 11 {
		t.Errorf("got %+v", batch.Counts)
	}
}

func TestPagesCoverEveryTicketOnce(t *testing.T) {
	f := startFleet(t)
	const count = 1005
	tickets := make([]protocol.BatchTicket, count)
	for i := range tickets {
		tickets[i] = protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprint("T-", i)}, Skip: true}
	}
	batch, err := f.client().SubmitBatch(t.Context(), protocol.BatchRequest{Submission: protocol.Submission{Agent: "helper"}}, tickets)
	check(t, err)
	batch = decoded[protocol.BatchView](t, f.call("GET /v1/batches/"+batch.ID, nil), http.StatusOK)
	if fetched, err := f.client().Batch(t.Context(), batch.ID); err != nil || !reflect.DeepEqual(fetched.Tickets, batch.Tickets) {
		t.Errorf("the client got %d tickets, %v", len(fetched.Tickets), err)
	}

	var paged []protocol.TicketView
	for next := "/v1/batches/" + batch.ID + "/tickets?limit=400"; next != ""; {
		reply := f.call("GET "+next, nil)
		paged = append(paged, decoded[[]protocol.TicketView](t, reply, http.StatusOK)...)
		next, _, _ = strings.Cut(strings.TrimPrefix(reply.header.Get("Link"), "<"), ">")
	}
	if len(paged) != count || len(batch.Tickets) != count {
		t.Fatalf("got %d tickets in pages and %d in the batch", len(paged), len(batch.Tickets))
	}
	for i, ticket := range tickets {
		if paged[i].Key != ticket.Key || batch.Tickets[i].Key != ticket.Key {
			t.Fatalf("ticket %d is %s in pages and %s in the batch", i, paged[i].Key, batch.Tickets[i].Key)
		}
	}
}

func TestEventsResumeFromTheLastID(t *testing.T) {
	f := startFleet(t)
	run := decoded[protocol.RunView](t, f.call("POST /v1/runs", strings.NewReader(`{"agent": "helper", "input": "Hello"}`)), http.StatusCreated)
	path := "GET /v1/runs/" + run.ID + "/events"
	live := f.call(path, nil)
	if live.header.Get("Content-Type") != "text/event-stream" || !strings.HasPrefix(live.body, "id: 1\nevent: transition\n") {
		t.Fatalf("got %s", live.body)
	}
	_, rest, _ := strings.Cut(f.call(path, nil).body, "\n\n")
	resumed := f.call(path, nil, "Last-Event-ID: 1").body
	if resumed != rest || !strings.HasPrefix(resumed, "id: 2\n") || !strings.Contains(resumed, "event: end\ndata: {\"id\":\""+run.ID+"\",\"status\":\"completed\"") {
		t.Errorf("got:\n%s\nwant:\n%s", resumed, rest)
	}
	wantRefusal(t, f.call(path, nil, "Last-Event-ID: soon"), http.StatusBadRequest, "Last-Event-ID")
}
