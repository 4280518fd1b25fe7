package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server"
	"agentfleet/server/api"
	"agentfleet/server/local"
	"agentfleet/worker/model/modeltest"
)

const token = "a-token-for-tests"

func TestMain(m *testing.M) {
	os.Setenv(modeltest.KeyEnv, modeltest.Key)
	m.Run()
}

// fleet is an embedded server with one agent, "helper", on a loopback model.
type fleet struct {
	*testing.T
	dir   string
	url   string
	model *modeltest.Server
}

func startFleet(t *testing.T) fleet {
	t.Helper()
	t.Parallel()
	return startFleetWith(t, modeltest.Options{}, 0)
}

func startFleetWith(t *testing.T, provider modeltest.Options, retention time.Duration) fleet {
	t.Helper()
	f := fleet{T: t, dir: t.TempDir(), model: modeltest.New(t, provider)}
	f.write("agents/helper.yaml", "system_prompt: Help.\n")
	f.write("models.yaml", f.model.ModelsYAML())
	options := server.Options{Dir: f.dir, Log: slog.New(slog.DiscardHandler), Settings: config.Settings{
		Listen: "127.0.0.1:0", Token: token, ReadToken: readToken, WorkerSlots: 8, WorkerLease: 15 * time.Second, BatchConcurrency: 4, Retention: retention,
	}}
	service, err := server.Start(t.Context(), server.Serve, options)
	check(t, err)
	stopped := make(chan error)
	go func() { stopped <- service.Run(t.Context()) }()
	t.Cleanup(func() { check(t, <-stopped) })
	session, err := local.Open(t.Context(), local.Records, options)
	check(t, err)
	f.url = session.Address.URL
	return f
}

func (f fleet) write(name, text string) {
	f.Helper()
	path := filepath.Join(f.dir, name)
	check(f.T, os.MkdirAll(filepath.Dir(path), 0o755))
	check(f.T, os.WriteFile(path, []byte(text), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fleet) client() *api.Client {
	return &api.Client{Address: api.Address{URL: f.url, Token: token}}
}

type response struct {
	status int
	header http.Header
	body   string
	// route is the document's pattern for the request.
	route string
}

// call makes a request such as "GET /v1/runs", with the token unless a header replaces it.
func (f fleet) call(line string, body io.Reader, headers ...string) response {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, f.url+path, body)
	check(f.T, err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+token)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(request)
	check(f.T, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	check(f.T, err)
	contract, err := loadContract()
	check(f.T, err)
	got := response{status: reply.StatusCode, header: reply.Header, body: string(text)}
	_, got.route = contract.routes.Handler(request)
	if err := contract.conforms(got.route, got); err != nil {
		f.Errorf("the reply to %s is not as openapi.json says: %v\n%.2000s", line, err, got.body)
	}
	return got
}

func decoded[T any](t *testing.T, r response, status int) (value T) {
	t.Helper()
	if r.status != status {
		t.Fatalf("got HTTP %d, want %d: %.300s", r.status, status, r.body)
	}
	check(t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func wantRefusal(t *testing.T, r response, status int, words string) {
	t.Helper()
	if refusal := decoded[protocol.Refusal](t, r, status); !strings.Contains(refusal.Message, words) {
		t.Errorf("got %q, want it to say %q", refusal.Message, words)
	}
}

// ticketList is the inside of a JSON array of tickets, each with extra fields.
func ticketList(count int, extra string) string {
	tickets := make([]string, count)
	for i := range tickets {
		tickets[i] = fmt.Sprintf(`{"key": "T-%d", "title": "Ticket"%s}`, i+1, extra)
	}
	return strings.Join(tickets, ",\n")
}

type recorder struct {
	cursors  []int64
	progress protocol.Progress
}

func (r *recorder) Transition(e protocol.Event)  { r.cursors = append(r.cursors, e.Cursor) }
func (r *recorder) Progress(p protocol.Progress) { r.progress = p }
