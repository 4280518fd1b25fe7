// Package fleettest runs a whole fleet in a test's process, on real Redis and NATS and a loopback provider.
package fleettest

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/e2e/rig"
	"agentfleet/internal/queue/nats"
	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/redis"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
	"agentfleet/worker/tool/finder"
)

// Fleet is a service, a dispatcher and its workers. The system prompt of each of its agents is the agent's name.
type Fleet struct {
	*service.Service
	Dispatcher *dispatcher.Dispatcher
	T          *testing.T
	Ctx        context.Context
	Dir        string
	Redis      *rig.Redis
	Engine     engine.Engine
	Store      *store.Store
	Queue      *nats.Queue
	Provider   *modeltest.Server
	Log        *slog.Logger
	// Tools is given to each worker that is started later.
	Tools tool.Finder
	// Env holds further variables of the service and of the workers' repositories. Set them before work starts.
	Env map[string]string
}

// Options set up a Fleet.
type Options struct {
	// Slots is the first worker's number of slots. Zero means 16, and a negative number starts no worker.
	Slots     int
	Retention time.Duration
	Provider  modeltest.Options
	// BeforeRead is called with each query of the store, if it is set.
	BeforeRead func(engine.Query)
}

// Lease is the length of the workers' leases.
const Lease = 2 * time.Second

// Start starts a fleet that stops when the test ends.
func Start(t *testing.T, opts Options) *Fleet {
	t.Helper()
	f := &Fleet{
		T: t, Ctx: t.Context(), Dir: t.TempDir(), Provider: modeltest.New(t, opts.Provider),
		Redis: rig.StartRedis(t, rig.RedisOptions{Config: []string{"appendfsync everysec"}}),
		Log:   slog.New(slog.NewTextHandler(t.Output(), nil)), Env: map[string]string{},
	}
	f.Tools = finder.New(finder.Config{Getenv: modeltest.Getenv, Log: f.Log})
	f.Write("models.yaml", f.Provider.ModelsYAML())
	for _, name := range []string{"first", "second", "third", "backup"} {
		f.Write("agents/"+name+".yaml", "system_prompt: "+name)
	}
	var err error
	f.Engine, err = redis.Open(f.Ctx, redis.Config{URL: f.Redis.URL(), Log: f.Log})
	f.Check(err)
	t.Cleanup(func() { f.Engine.Close() })
	f.Queue, err = nats.Embed(t.TempDir(), Lease, f.Log)
	f.Check(err)
	t.Cleanup(func() { f.Queue.Close() })
	if opts.BeforeRead != nil {
		f.Engine = watchedEngine{f.Engine, opts.BeforeRead}
	}
	f.Store, err = store.Open(f.Ctx, f.Engine)
	f.Check(err)
	f.Dispatcher = dispatcher.New(dispatcher.Config{Store: f.Store, Queue: f.Queue, Retention: opts.Retention, Log: f.Log})
	f.Service = service.New(service.Config{
		Store: f.Store, Dispatcher: f.Dispatcher, Workspace: func() *config.Workspace { return config.Load(f.Dir) },
		Triggers: func() []config.Trigger { return config.LoadTriggers(f.Dir).All },
		Getenv:   f.getenv, Repositories: f.newCache(), BatchConcurrency: 16, EconomyConcurrency: 1000, Log: f.Log,
	})
	f.Check(f.Dispatcher.Start(f.Ctx))
	f.Background(f.Dispatcher.Run)
	if opts.Slots >= 0 {
		f.StartWorker(cmp.Or(opts.Slots, 16), provider.New(modeltest.Getenv))
	}
	return f
}

type watchedEngine struct {
	engine.Engine
	beforeRead func(engine.Query)
}

func (e watchedEngine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	for _, query := range queries {
		e.beforeRead(query)
	}
	return e.Engine.Read(ctx, queries...)
}

func (f *Fleet) getenv(name string) string { return cmp.Or(f.Env[name], modeltest.Getenv(name)) }

// newCache gives a process a cache that no other shares, as on a machine of its own.
func (f *Fleet) newCache() *repository.Cache {
	dir := f.T.TempDir()
	f.T.Cleanup(func() { sandbox.Remove(dir) })
	return repository.NewCache(dir, 1<<30, f.getenv)
}

// Background runs a loop until the test ends or stop is called. Stop tells the loop to end, calls
// meanwhile, and waits for the loop to return.
func (f *Fleet) Background(run func(context.Context) error) (stop func(meanwhile func())) {
	ctx, cancel := context.WithCancel(f.Ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			f.T.Error(err)
		}
	})
	f.T.Cleanup(running.Wait)
	return func(meanwhile func()) {
		cancel()
		meanwhile()
		running.Wait()
	}
}

// StartWorker starts one more worker, and returns the function that drains it.
func (f *Fleet) StartWorker(slots int, models model.Caller) (drain func(meanwhile func())) {
	batches, _ := models.(model.Batches)
	return f.Background(worker.New(worker.Config{
		Store: f.Store, Queue: f.Queue, Scheduler: f.Dispatcher, Models: models, Batches: batches, Tools: f.Tools,
		Repositories: f.newCache(), Slots: slots, Lease: Lease, Log: f.Log,
	}).Run)
}

// Check fails the test on an error.
func (f *Fleet) Check(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// Write writes a file in the workspace.
func (f *Fleet) Write(name, text string) {
	path := filepath.Join(f.Dir, name)
	f.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	f.Check(os.WriteFile(path, []byte(text), 0o644))
}

// Submit starts a single run of a pipeline.
func (f *Fleet) Submit(pipeline, input string) string {
	f.T.Helper()
	f.Write("pipelines/test.yaml", pipeline)
	run, err := f.SubmitRun(f.Ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test"}, Input: input})
	f.Check(err)
	return run.ID
}

// StartBatch starts a batch of a pipeline on the given number of Tickets.
func (f *Fleet) StartBatch(pipeline string, size, concurrency int) string {
	f.T.Helper()
	f.Write("pipelines/test.yaml", pipeline)
	batch, err := f.SubmitBatch(f.Ctx, service.Process, BatchRequest(concurrency), Tickets(size))
	f.Check(err)
	return batch.ID
}

// BatchRequest asks for a batch of the pipeline named test.
func BatchRequest(concurrency int) protocol.BatchRequest {
	return protocol.BatchRequest{Submission: protocol.Submission{Pipeline: "test"}, Concurrency: concurrency}
}

// Tickets yields AB-1 and onwards.
func Tickets(count int) iter.Seq2[protocol.BatchTicket, error] {
	return func(yield func(protocol.BatchTicket, error) bool) {
		for i := 1; i <= count; i++ {
			if !yield(protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprintf("AB-%d", i), Title: "A ticket", Project: "AB"}}, nil) {
				return
			}
		}
	}
}

// RunView reads a run.
func (f *Fleet) RunView(id string) protocol.RunView {
	f.T.Helper()
	run, err := f.GetRun(f.Ctx, service.Process, id)
	f.Check(err)
	return run
}

// BatchView reads a batch.
func (f *Fleet) BatchView(id string) protocol.BatchView {
	f.T.Helper()
	batch, err := f.GetBatch(f.Ctx, service.Process, id)
	f.Check(err)
	return batch
}

// AwaitRun waits until a run is at rest, and checks its status.
func (f *Fleet) AwaitRun(id string, want protocol.Status) (run protocol.RunView) {
	f.T.Helper()
	rig.Eventually(f.T, "the run to come to rest", func() bool { run = f.RunView(id); return run.AtRest() })
	if run.Status != want {
		f.T.Fatalf("the run is %s, want %s: %+v", run.Status, want, run)
	}
	return run
}

// AwaitBatch waits until a batch is at rest, and checks its counts.
func (f *Fleet) AwaitBatch(id string, want protocol.Counts) (batch protocol.BatchView) {
	f.T.Helper()
	rig.Eventually(f.T, "the batch to come to rest", func() bool { batch = f.BatchView(id); return batch.AtRest() })
	if batch.Counts != want {
		f.T.Fatalf("the batch has %+v, want %+v", batch.Counts, want)
	}
	return batch
}

// AwaitInFlight waits until the provider has that many calls open.
func (f *Fleet) AwaitInFlight(count int) {
	f.T.Helper()
	rig.Eventually(f.T, fmt.Sprintf("%d calls in flight", count), func() bool { return f.Provider.InFlight() == count })
}

// Callers lists the agent of each request so far.
func (f *Fleet) Callers() (agents []string) {
	for _, request := range f.Provider.Requests() {
		agents = append(agents, request.System[:min(len(request.System), len("backup"))])
	}
	return agents
}

// Latch returns a channel that delays a provider's answers until open is called.
func Latch(t *testing.T) (held <-chan struct{}, open func()) {
	channel := make(chan struct{})
	open = sync.OnceFunc(func() { close(channel) })
	// The context ends before any clean-up runs, so a draining worker is never left waiting.
	context.AfterFunc(t.Context(), open)
	return channel, open
}

// Answering is a provider that gives the answers in order, and then repeats the last.
func Answering(answers ...modeltest.Answer) modeltest.Options {
	return modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		return answers[min(request.Number, len(answers))-1]
	}}
}

// Pipelines for tests.
const (
	OneStep    = `steps: [{name: a, agent: first, input: "${ticket.key}"}]`
	PlainStep  = `steps: [{name: a, agent: first}]`
	ThreeSteps = `steps: [{name: a, agent: first}, {name: b, agent: second}, {name: c, agent: third}]`
)

// Rescan runs the test pipeline on the first tickets to its end, and gives the batch with its tickets.
func (f *Fleet) Rescan(size int, changed, dryRun bool) protocol.BatchView {
	f.T.Helper()
	request := BatchRequest(8)
	request.Changed, request.DryRun = changed, dryRun
	batch, err := f.SubmitBatch(f.Ctx, service.Process, request, Tickets(size))
	f.Check(err)
	rig.Eventually(f.T, "the batch to end", func() bool { batch = f.BatchView(batch.ID); return batch.AtRest() })
	batch.Tickets, err = f.BatchTickets(f.Ctx, service.Process, batch.ID, protocol.Page{Limit: size})
	f.Check(err)
	return batch
}

// WantCauses checks each ticket's cause for running again, or "reused".
func (f *Fleet) WantCauses(batch protocol.BatchView, want string) {
	f.T.Helper()
	var causes []string
	for _, ticket := range batch.Tickets {
		cause := string(ticket.Changes.Cause)
		if ticket.Reused() {
			cause += "reused"
		}
		causes = append(causes, cause)
	}
	if got := strings.Join(causes, " "); got != want || batch.Reused != strings.Count(want, "reused") {
		f.T.Fatalf("got %q with %d reused, want %q", got, batch.Reused, want)
	}
}

// HoldsWork reports whether Redis has any key that belongs to a batch or a run.
func (f *Fleet) HoldsWork() bool {
	for _, kind := range []string{"work:", "data:", "ticket:", "snapshot:", "transcript:", "events:", "results:", "open:", "waiting:", "parked:", "batched:", "requests:", "courier", "referrers", "kept", "released:", "newest_writes", "staged", "artifacts:", "due", "runs", "batches", "active", "finished"} {
		if f.Redis.Do("KEYS", "*}:"+kind+"*") != "[]" {
			return true
		}
	}
	return false
}

// Holding is a provider that delays one agent's answers until held is closed.
func Holding(agent string, held <-chan struct{}) modeltest.Options {
	return modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		if request.System == agent {
			return modeltest.Answer{Hold: held}
		}
		return modeltest.Answer{}
	}}
}

// Retry retries a run, and waits for it to end with a status.
func (f *Fleet) Retry(id string, request protocol.RetryRequest, ends protocol.Status) protocol.RunView {
	f.T.Helper()
	f.Check(f.RetryRun(f.Ctx, service.Process, id, request))
	return f.AwaitRun(id, ends)
}
