package trigger_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/queue"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/outbox"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/trigger"
	"agentfleet/worker/model/modeltest"
)

const hookSecret = "a secret of the test"

func TestMain(m *testing.M) { fleettest.Main(m) }

// triggered is a fleet with two dispatchers' triggers, and an endpoint for what they post.
type triggered struct {
	*fleettest.Fleet
	runners  []*trigger.Runner
	hooks    []string
	endpoint *httptest.Server

	mu     sync.Mutex
	posted []posted
	// refusals is how many further posts the endpoint answers with an error.
	refusals int
}

type posted struct {
	header http.Header
	body   []byte
	at     time.Time
}

// withTriggers starts the runners on a triggers.yaml, in which ENDPOINT stands for the endpoint's address.
// It takes a NATS listener for each runner, or none.
func withTriggers(f *fleettest.Fleet, file string, getenv func(string) string, listeners ...queue.Listener) *triggered {
	g := &triggered{Fleet: f}
	g.endpoint = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.posted = append(g.posted, posted{r.Header, body, time.Now()})
		if g.refusals--; g.refusals >= 0 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	f.T.Cleanup(g.endpoint.Close)
	f.Write("triggers.yaml", strings.ReplaceAll(file, "ENDPOINT", g.endpoint.URL))
	f.Write("tickets.jsonl", `{"key": "AB-1", "title": "One"}`+"\n"+`{"key": "AB-2", "title": "Two"}`)
	f.Store.KeepBatchEvents(true)
	_, err := accounts.NewBudgetSync(f.Store.DB, protocol.BudgetSettings{protocol.DailyBudget: {Limit: new(100 * protocol.Dollar)}}).Sync(f.Ctx)
	f.Check(err)
	own := map[string]string{"SECRET": hookSecret + "\n", "NOTIFY_URL": g.endpoint.URL + "/private-path"}
	for i := range 2 {
		cfg := trigger.Config{
			Dir: f.Dir, Service: f.Service, Getenv: func(name string) string { return own[name] + getenv(name) },
			Settings: config.Settings{WorkerLease: fleettest.Lease}, Serving: true, Log: f.Log,
		}
		if listeners != nil {
			cfg.Events, cfg.Settings.Redis.URL = listeners[i], f.Redis.URL()
		}
		runner, err := trigger.New(f.Ctx, cfg)
		f.Check(err)
		server := httptest.NewServer(runner.Handler())
		f.T.Cleanup(server.Close)
		f.Background(runner.Run)
		g.runners, g.hooks = append(g.runners, runner), append(g.hooks, server.URL+trigger.HooksPath)
	}
	return g
}

func startTriggers(t *testing.T, file string) *triggered {
	return withTriggers(fleettest.Start(t, fleettest.Options{}), file, modeltest.Getenv)
}

func signature(secret, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// deliver posts to one dispatcher's hook, with headers as pairs. It gives the status and the text.
func (g *triggered) deliver(dispatcher int, hook, body string, headers ...string) string {
	request, _ := http.NewRequest(http.MethodPost, g.hooks[dispatcher]+hook, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text))
}

func (g *triggered) answers(got, want string) {
	g.T.Helper()
	if !strings.HasPrefix(got, want) {
		g.T.Errorf("got %q, want %q", got, want)
	}
}

// awaitEmptyOutbox returns once all accepted work has started.
func (g *triggered) awaitEmptyOutbox() {
	g.T.Helper()
	rig.Eventually(g.T, "an empty outbox", func() bool { return !strings.Contains(g.Redis.Do("KEYS", "*errand*"), "errand") })
}

// runs expects exactly that many runs, waits until they end or pause, and gives them oldest first.
func (g *triggered) runs(want int) (runs []protocol.RunView) {
	g.T.Helper()
	rig.Eventually(g.T, fmt.Sprint(want, " runs"), func() bool {
		g.awaitEmptyOutbox()
		var err error
		runs, err = g.ListRuns(g.Ctx, service.Process, protocol.Page{Limit: 100})
		g.Check(err)
		return len(runs) >= want && !slices.ContainsFunc(runs, func(run protocol.RunView) bool { return !run.AtRest() })
	})
	if len(runs) != want {
		g.T.Fatalf("got %d runs, want %d: %+v", len(runs), want, runs)
	}
	slices.Reverse(runs)
	return runs
}

func (g *triggered) awaitPost(number int) (post posted) {
	g.T.Helper()
	rig.Eventually(g.T, fmt.Sprint("post ", number), func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if len(g.posted) >= number {
			post = g.posted[number-1]
		}
		return post.header != nil
	})
	return post
}

func (g *triggered) postSays(number int, texts ...string) []byte {
	g.T.Helper()
	body := g.awaitPost(number).body
	for _, text := range texts {
		if !bytes.Contains(body, []byte(text)) {
			g.T.Errorf("post %d lacks %s: %s", number, text, body)
		}
	}
	return body
}

func (g *triggered) awaitLast(name string, outcome protocol.FiringOutcome) (last protocol.FiringRecord) {
	g.T.Helper()
	rig.Eventually(g.T, name+" to be "+string(outcome), func() bool {
		state, err := (outbox.Outbox{DB: g.Store.DB}).Triggers(g.Ctx)
		g.Check(err)
		if state.Last[name] != nil {
			last = *state.Last[name]
		}
		return last.Outcome == outcome
	})
	return last
}

// outbox gives the stored text of all outbox tasks.
func (g *triggered) outbox() string {
	return g.Redis.Do("EVAL", `local all = "" for _, key in ipairs(redis.call("KEYS", "*errand:*")) do all = all .. redis.call("HGET", key, "body") end return all`, 0)
}
