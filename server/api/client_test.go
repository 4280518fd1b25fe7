package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/api"
)

// scripted answers each request with the next handler, as a flaky server or a proxy in front of one might.
func scripted(t *testing.T, replies ...http.HandlerFunc) (*api.Client, *atomic.Int64) {
	t.Helper()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replies[min(int(requests.Add(1)), len(replies))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return &api.Client{Address: api.Address{URL: server.URL, Token: token}}, &requests
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func transition(cursor int) string {
	return fmt.Sprintf("id: %[1]d\nevent: transition\ndata: {\"cursor\": %[1]d}\n\n", cursor)
}

func TestAWatchSurvivesAnOutageAndMissesNothing(t *testing.T) {
	client, _ := scripted(t,
		answer(200, transition(1)+"id: 2\nevent: transition\ndata: {\"cur"),
		answer(502, "<html>Bad gateway</html>"),
		answer(503, `{"kind": "unavailable", "error": "the store is away"}`),
		func(w http.ResponseWriter, r *http.Request) {
			if last := r.Header.Get("Last-Event-ID"); last != "1" {
				t.Errorf("resumed from %q", last)
			}
			fmt.Fprint(w, transition(2)+"event: end\ndata: {\"status\": \"completed\"}\n\n")
		})
	var seen recorder
	check(t, client.Watch(t.Context(), api.Batch, "b-7k2m9xq4", &seen))
	if !slices.Equal(seen.cursors, []int64{1, 2}) || seen.progress.Status != protocol.Completed {
		t.Errorf("got %+v", seen)
	}
}

func TestARetryIsNeverSentTwice(t *testing.T) {
	client, requests := scripted(t, answer(200, "{}"), answer(502, ""))
	_, err := client.About(t.Context())
	check(t, err)
	if _, err := client.Retry(t.Context(), api.Run, "r-7k2m9xq4", protocol.RetryRequest{}); err == nil || requests.Load() != 2 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestAWrongServerFailsAtOnce(t *testing.T) {
	for words, reply := range map[string]http.HandlerFunc{
		"cannot reach agentfleet":       answer(503, ""),
		"HTTP 301, and not as":          answer(301, ""),
		"does not answer as agentfleet": answer(200, "<html>Sign in</html>"),
		"refused the token":             answer(401, `{"kind": "unauthorized"}`),
	} {
		client, requests := scripted(t, reply)
		if _, err := client.Batches(t.Context(), 1); err == nil || !strings.Contains(err.Error(), words) || requests.Load() != 1 {
			t.Errorf("%s: got %v after %d requests", words, err, requests.Load())
		}
	}
}
