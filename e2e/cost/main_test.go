// Package cost_test checks the spend and the pace of real agentfleet processes, against a provider that keeps its own
// bill and enforces its own limits. Plain go test checks outcomes; make measure-cost takes the long measurements.
package cost_test

import (
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const cent = protocol.Dollar / 100

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// files define "ask", whose one call has the ticket's key for its input, and "twice", which makes two.
var files = map[string]string{
	"agents/first.yaml":  "system_prompt: first",
	"agents/second.yaml": "system_prompt: second",
	"pipelines/ask.yaml": `steps: [{name: a, agent: first, input: "${ticket.key}"}]`,
	"pipelines/twice.yaml": `steps: [{name: a, agent: first, input: "${ticket.key}"},
  {name: b, agent: second, input: "${ticket.key} again"}]`,
}

type fleet struct {
	*cluster.Fleet
	t testing.TB
}

// serve starts a fleet in one process.
func serve(t testing.TB, provider modeltest.Options) fleet {
	t.Helper()
	f := fleet{cluster.Start(t, cluster.Options{Embedded: true, Files: files, Model: provider}), t}
	f.AddServe()
	return f
}

// spread starts a dispatcher and workers as processes of their own, on Redis and NATS.
func spread(t testing.TB, workers int, slots string, provider modeltest.Options) fleet {
	t.Helper()
	return fleet{cluster.Start(t, cluster.Options{
		Dispatchers: 1, Workers: workers, Lease: 5 * time.Second, Files: files, Model: provider,
		Env: []string{"AGENTFLEET_WORKER_SLOTS=" + slots},
	}), t}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// switchProvider gives later submissions a new provider, whose model has that id and no history.
func (f fleet) switchProvider(id string, options modeltest.Options) {
	options.ID = id
	f.Model = modeltest.New(f.t, options)
	f.Write("models.yaml", f.Model.ModelsYAML())
}

func (f fleet) submit(name string, tickets, concurrency int, maxCost protocol.Money) string {
	f.t.Helper()
	return f.SubmitBatch(protocol.BatchRequest{
		Submission: protocol.Submission{Name: name, MaxCost: &maxCost}, Concurrency: concurrency,
	}, cluster.Tickets(tickets))
}

// command runs agentfleet against the fleet, and checks the exit code.
func (f fleet) command(code int, line string) *rig.Process {
	f.t.Helper()
	process := f.Command([]string{"AGENTFLEET_SERVER=http://" + f.Dispatchers[0].Address}, strings.Fields(line)...)
	if got := process.Wait(); got != code {
		f.t.Fatalf("agentfleet %s: exit %d, want %d\n%s", line, got, code, process.Output())
	}
	return process
}

func (f fleet) awaitPause(id string, cause protocol.PauseCause) protocol.BatchView {
	f.t.Helper()
	batch := f.AwaitBatch(id)
	if batch.Pause == nil || batch.Pause.Cause != cause || batch.Counts.Failed > 0 {
		f.t.Fatalf("want a pause for %q and no failure, got %s with %+v and %+v", cause, batch.Status, batch.Pause, batch.Counts)
	}
	return batch
}

func (f fleet) awaitCompleted(id string) protocol.BatchView {
	f.t.Helper()
	batch := f.AwaitBatch(id)
	if batch.Counts.Completed != batch.Counts.Total {
		f.t.Fatalf("want every ticket completed, got %s with %+v and %+v", batch.Status, batch.Pause, batch.Counts)
	}
	return batch
}

func (f fleet) awaitInFlight(count int) {
	f.t.Helper()
	rig.Eventually(f.t, "the calls to be in flight", func() bool { return f.Model.InFlight() == count })
}

// ledger returns the calls of a batch or of a single run, and their sum.
func (f fleet) ledger(id string) (lines []protocol.Call, sum protocol.Money) {
	f.t.Helper()
	all, err := f.Client().Calls(f.t.Context(), protocol.SpendQuery{})
	check(f.t, err)
	for _, call := range all {
		if call.Batch == id || call.Run == id {
			lines, sum = append(lines, call), sum+call.Cost
		}
	}
	return lines, sum
}

// expectExact checks that the report, the ledger and the provider's bill are the same.
func (f fleet) expectExact(work protocol.Summary) {
	f.t.Helper()
	if _, sum := f.ledger(work.ID); sum != f.Model.Bill() || sum != work.Cost || work.EstimatedCost != 0 {
		f.t.Errorf("the bill is %d, the ledger %d and the report %d, of which %d is estimated", f.Model.Bill(), sum, work.Cost, work.EstimatedCost)
	}
}

// expectAskedOnce checks the number of calls, and that no two of them have the same input.
func (f fleet) expectAskedOnce(calls int) {
	f.t.Helper()
	requests, inputs := f.Model.Requests(), map[string]bool{}
	for _, request := range requests {
		inputs[request.Input()] = true
	}
	if len(requests) != calls || len(inputs) != calls {
		f.t.Errorf("%d calls with %d different inputs, want %d of each", len(requests), len(inputs), calls)
	}
}

func expectWords(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if !strings.Contains(text, words) {
			t.Errorf("want %q in:\n%s", words, text)
		}
	}
}

func always(answer modeltest.Answer) func(modeltest.Request) modeltest.Answer {
	return func(modeltest.Request) modeltest.Answer { return answer }
}

// gate returns a channel that delays a provider's answers until open is called.
func gate() (held <-chan struct{}, open func()) {
	channel := make(chan struct{})
	return channel, sync.OnceFunc(func() { close(channel) })
}

// costly is a provider whose every call costs ten cents, which is also its worst case.
func costly(held <-chan struct{}) modeltest.Options {
	return modeltest.Options{
		Price:  protocol.Rates{Output: 100 * protocol.Dollar},
		Script: always(modeltest.Answer{Usage: protocol.Usage{Output: 1000}, Hold: held}),
	}
}
