package api_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/api"
)

func TestARepeatedKeyGetsTheFirstWorkAndAnotherRequestIsRefused(t *testing.T) {
	f := startFleet(t)
	tickets := `"tickets": [` + ticketList(2, "") + `]`
	for _, c := range []struct{ path, first, same, other string }{
		{"/v1/runs", `{"agent": "helper", "input": "x"}`, `{"input":"x","agent":"helper"}`, `{"agent": "helper", "input": "y"}`},
		{"/v1/batches", `{"agent": "helper", ` + tickets + `}`, `{` + tickets + `, "agent": "helper"}`, `{"agent": "helper", "tickets": [` + ticketList(3, "") + `]}`},
	} {
		post := func(body string) response {
			return f.call("POST "+c.path, strings.NewReader(body), "Idempotency-Key: for "+c.path)
		}
		// A refused request leaves its key free.
		f.write("agents/helper.yaml", "broken: true\n")
		wantRefusal(t, post(c.first), http.StatusBadRequest, "broken")
		f.write("agents/helper.yaml", "system_prompt: Help.\n")
		first := post(c.first)
		id := decoded[protocol.Summary](t, first, http.StatusCreated).ID
		f.call("GET "+first.header.Get("Location")+"/events", nil)

		f.write("agents/helper.yaml", "broken: true\n")
		again := post(c.same)
		if decoded[protocol.Summary](t, again, http.StatusCreated).ID != id ||
			first.header.Get("Idempotent-Replayed") != "" || again.header.Get("Idempotent-Replayed") != "true" {
			t.Errorf("got %+v, and then %+v", first, again)
		}
		wantRefusal(t, post(c.other), http.StatusConflict, "started "+id+", from a different request")
		wantRefusal(t, f.call("POST "+c.path, strings.NewReader(c.first), "Idempotency-Key: "), http.StatusBadRequest, "not empty")
		wantRefusal(t, f.call("POST "+c.path, strings.NewReader(c.first), "Idempotency-Key: "+strings.Repeat("k", 1025)), http.StatusBadRequest, "limit")
	}
	wantRefusal(t, f.call("POST /v1/runs", strings.NewReader(`{"agent": "helper"}`), "Idempotency-Key: for /v1/batches"), http.StatusConflict, "different")
	if calls := len(f.model.Requests()); calls != 3 {
		t.Errorf("the model was called %d times", calls)
	}
}

func TestTheClientResendsASubmissionWhoseReplyWasLost(t *testing.T) {
	f := startFleet(t)
	target, err := url.Parse(f.url)
	check(t, err)
	var posts atomic.Int64
	forward := httputil.NewSingleHostReverseProxy(target)
	lossy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if posts.Add(1)%2 == 1 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	defer lossy.Close()
	client, submission := api.Client{Address: api.Address{URL: lossy.URL, Token: token}}, protocol.Submission{Agent: "helper"}

	run, err := client.SubmitRun(t.Context(), protocol.RunRequest{Submission: submission, Input: "x"})
	check(t, err)
	batch, err := client.SubmitBatch(t.Context(), protocol.BatchRequest{Submission: submission}, []protocol.BatchTicket{{Ticket: protocol.Ticket{Key: "T-1"}}})
	check(t, err)
	chat := f.openChat(protocol.ChatRequest{})
	turn, err := client.Say(t.Context(), chat.id, protocol.ChatMessage{Text: "Hello"})
	check(t, err)
	chat.rest(run.ID)
	chat.rest(turn.Run.ID)
	check(t, f.client().Watch(t.Context(), api.Batch, batch.ID, &recorder{}))
	if runs := decoded[[]protocol.RunView](t, f.call("GET /v1/runs", nil), http.StatusOK); len(runs) != 3 || posts.Load() != 6 {
		t.Errorf("%d requests started %d runs", posts.Load(), len(runs))
	}
}

func TestASubmissionThatNeverLeftFailsAtOnce(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	client := api.Client{Address: api.Address{URL: gone.URL, Token: token}}
	_, err := client.SubmitRun(t.Context(), protocol.RunRequest{})
	if err == nil || !strings.Contains(err.Error(), "cannot reach") || strings.Contains(err.Error(), "may have started") {
		t.Errorf("got %v", err)
	}
}
