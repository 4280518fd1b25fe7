package cost_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestAFaultThatHitsEveryTicketPausesTheBatch(t *testing.T) {
	t.Parallel()
	f := serve(t, modeltest.Options{})
	const tickets, concurrency = 12, 4
	pausesThenResumes := func(reason string, repair func()) {
		id := f.submit("ask", tickets, concurrency, protocol.Dollar)
		if paused := f.awaitPause(id, protocol.PauseProvider); paused.Cost != 0 || len(f.Model.Requests()) > concurrency {
			t.Errorf("%s: spent %s on %d requests, want nothing, on at most one request for each slot", reason, paused.Cost, len(f.Model.Requests()))
		}
		if said := f.command(3, "batch wait "+id).Output(); strings.Count(said, reason) != 1 {
			t.Errorf("want %q once in:\n%s", reason, said)
		}
		repair()
		f.command(0, "batch resume "+id)
		f.expectExact(f.awaitCompleted(id).Summary)
	}
	for fault, reason := range map[modeltest.Fault]string{
		modeltest.BadKey: "rejected the key", modeltest.QuotaSpent: "is used up", modeltest.UnknownModel: "does not serve the model",
	} {
		f.switchProvider("faulty", modeltest.Options{Script: always(modeltest.Answer{Fault: fault})})
		pausesThenResumes(reason, func() { f.Model.SetScript(nil) })
	}

	address := rig.Address(t)
	f.switchProvider("away", modeltest.Options{})
	f.Write("models.yaml", strings.ReplaceAll(f.Model.ModelsYAML(), f.Model.URL, "http://"+address))
	pausesThenResumes("cannot reach", func() { forward(t, address, f.Model.URL) })
}

func forward(t *testing.T, address, to string) {
	t.Helper()
	target, err := url.Parse(to)
	check(t, err)
	listener, err := net.Listen("tcp", address)
	check(t, err)
	proxy := &httptest.Server{Listener: listener, Config: &http.Server{Handler: httputil.NewSingleHostReverseProxy(target)}}
	proxy.Start()
	t.Cleanup(proxy.Close)
}

func TestRetryAfterHoldsEveryWorkerBack(t *testing.T) {
	t.Parallel()
	const calls, wait = 8, 2 * time.Second
	f := spread(t, 2, "4", modeltest.Options{})
	for form, header := range map[string]func(now time.Time) string{
		"seconds": func(time.Time) string { return "2" },
		"date":    func(now time.Time) string { return now.Add(wait).Format(http.TimeFormat) },
	} {
		held, open := gate()
		refusal := modeltest.Answer{Hold: held, Handler: func(w http.ResponseWriter, _ *http.Request) {
			now := time.Now().UTC()
			w.Header().Set("Date", now.Format(http.TimeFormat))
			w.Header().Set("Retry-After", header(now))
			http.Error(w, `{"error": {"message": "Too many requests"}}`, http.StatusTooManyRequests)
		}}
		f.switchProvider(form, modeltest.Options{Script: always(refusal)})
		id := f.submit("ask", calls, calls, protocol.Dollar)
		f.awaitInFlight(calls)
		f.Model.SetScript(nil)
		refusedAt := time.Now()
		open()

		f.expectExact(f.awaitCompleted(id).Summary)
		again := f.Model.Requests()[calls:]
		if len(again) != calls || again[0].At.Sub(refusedAt) < wait {
			t.Fatalf("%s: %d more calls, the first after %s", form, len(again), again[0].At.Sub(refusedAt))
		}
		if spread := again[calls-1].At.Sub(again[0].At); spread < time.Second {
			t.Errorf("%s: the calls came back together, within %s", form, spread)
		}
	}
}

func TestCachedTokensArePricedOnceInEveryProtocol(t *testing.T) {
	t.Parallel()
	f := serve(t, modeltest.Options{})
	price := protocol.Rates{Input: 200 * cent, Output: 1000 * cent, CacheRead: 20 * cent, CacheWrite: 250 * cent}
	for kind, test := range map[protocol.ProviderKind]struct {
		usage protocol.Usage
		want  protocol.Money
	}{
		protocol.KindAnthropic:  {protocol.Usage{Input: 3, CacheWrite: 109_075, Output: 81}, 273_503_500},
		protocol.KindOpenAI:     {protocol.Usage{Input: 100, CacheRead: 900, Output: 500}, 5_380_000},
		protocol.KindCompatible: {protocol.Usage{Input: 100, CacheRead: 900, Output: 500}, 5_380_000},
	} {
		f.switchProvider(string(kind), modeltest.Options{Kind: kind, Price: price, Script: always(modeltest.Answer{Usage: test.usage})})
		run := f.AwaitRun(f.SubmitRun(protocol.RunRequest{
			Submission: protocol.Submission{Agent: "first"}, Input: strings.Repeat("long ", 25_000),
		}))
		f.expectExact(run.Summary)
		if lines, sum := f.ledger(run.ID); sum != test.want || lines[0].Usage != test.usage {
			t.Errorf("%s: the ledger has %+v, want %+v for %d", kind, lines, test.usage, test.want)
		}
	}

	f.switchProvider("unpriced", modeltest.Options{})
	lines := slices.Collect(strings.Lines(f.Model.ModelsYAML()))
	f.Write("models.yaml", strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "price:") }), ""))
	expectWords(t, f.command(2, "agent run first hello").Output(), "price: {input:")
	f.expectAskedOnce(0)
}

func TestWorkPausesOnlyIfNoLiveWorkerHasTheKey(t *testing.T) {
	t.Parallel()
	f := spread(t, 0, "4", modeltest.Options{})
	keyless, mistaken := f.AddWorker(modeltest.KeyEnv+"="), f.AddWorker(modeltest.KeyEnv+"=revoked")
	awaitWorkers := func(count int) {
		rig.Eventually(t, "the workers to be listed", func() bool {
			workers, err := f.Client().Workers(t.Context())
			return err == nil && len(workers) == count
		})
	}
	awaitWorkers(2)
	id := f.submit("twice", 20, 4, protocol.Dollar)
	expectWords(t, f.awaitPause(id, protocol.PauseProvider).Pause.Reason,
		"No live worker", modeltest.KeyEnv, fmt.Sprint("/", keyless.PID()), fmt.Sprint("/", mistaken.PID()))

	f.AddWorker()
	awaitWorkers(3)
	f.command(0, "batch resume "+id)
	f.expectExact(f.awaitCompleted(id).Summary)
	f.expectAskedOnce(40)
}

func TestSpendPastTheCapIsSaidAndIsNoSuccess(t *testing.T) {
	t.Parallel()
	f := serve(t, modeltest.Options{Script: always(modeltest.Answer{Claims: &protocol.Usage{Input: 3_000_000, Output: 5}})})
	expectWords(t, f.command(1, "agent run first hello --max-cost 1").Output(), "$3.00 is spent under a cap of $1.00")
}
