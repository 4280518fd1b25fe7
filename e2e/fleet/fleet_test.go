package fleet

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/e2e/rig"
	"agentfleet/internal/queue/nats"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/redis"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
	"agentfleet/worker/tool/finder"
)

// fleet is a dispatcher on servers of its own. Each of its agents has its name for a system prompt.
type fleet struct {
	*service.Service
	dispatcher *dispatcher.Dispatcher
	t          *testing.T
	ctx        context.Context
	dir        string
	redis      *rig.Redis
	engine     engine.Engine
	store      *store.Store
	queue      *nats.Queue
	provider   *modeltest.Server
	log        *slog.Logger
	// tools are those of the workers started from here on.
	tools tool.Finder
}

type options struct {
	// slots are those of the one worker that is started; below zero starts none.
	slots     int
	retention time.Duration
	provider  modeltest.Options
}

const lease = 2 * time.Second

func start(t *testing.T, opts options) *fleet {
	t.Helper()
	f := &fleet{
		t: t, ctx: t.Context(), dir: t.TempDir(), provider: modeltest.New(t, opts.provider),
		redis: rig.StartRedis(t, rig.RedisOptions{Config: []string{"appendfsync everysec"}}),
		log:   slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	f.tools = finder.New(finder.Config{Getenv: modeltest.Getenv, Log: f.log})
	f.write("models.yaml", f.provider.ModelsYAML())
	for _, name := range []string{"first", "second", "third", "backup"} {
		f.write("agents/"+name+".yaml", "system_prompt: "+name)
	}
	var err error
	f.engine, err = redis.Open(f.ctx, redis.Config{URL: f.redis.URL(), Log: f.log})
	f.check(err)
	t.Cleanup(func() { f.engine.Close() })
	f.queue, err = nats.Embed(t.TempDir(), lease, f.log)
	f.check(err)
	t.Cleanup(func() { f.queue.Close() })
	f.store, err = store.Open(f.ctx, f.engine)
	f.check(err)
	f.dispatcher = dispatcher.New(dispatcher.Config{Store: f.store, Queue: f.queue, Retention: opts.retention, Log: f.log})
	f.Service = service.New(service.Config{
		Store: f.store, Dispatcher: f.dispatcher, Workspace: func() *config.Workspace { return config.Load(f.dir) },
		Getenv: modeltest.Getenv, BatchConcurrency: 16, Log: f.log,
	})
	f.check(f.dispatcher.Start(f.ctx))
	f.background(f.dispatcher.Run)
	if opts.slots >= 0 {
		f.startWorker(cmp.Or(opts.slots, 16), provider.New(modeltest.Getenv))
	}
	return f
}

// background runs a loop until the test ends or stop is called. Stop tells the loop to end, calls
// meanwhile, and waits for the loop to return.
func (f *fleet) background(run func(context.Context) error) (stop func(meanwhile func())) {
	ctx, cancel := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			f.t.Error(err)
		}
	})
	f.t.Cleanup(running.Wait)
	return func(meanwhile func()) {
		cancel()
		meanwhile()
		running.Wait()
	}
}

func (f *fleet) startWorker(slots int, models model.Caller) (drain func(meanwhile func())) {
	return f.background(worker.New(worker.Config{
		Store: f.store, Queue: f.queue, Models: models, Tools: f.tools, Slots: slots, Lease: lease, Log: f.log,
	}).Run)
}

func (f *fleet) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) write(name, text string) {
	path := filepath.Join(f.dir, name)
	f.check(os.MkdirAll(filepath.Dir(path), 0o755))
	f.check(os.WriteFile(path, []byte(text), 0o644))
}

// submit starts a single run of a pipeline.
func (f *fleet) submit(pipeline, input string) string {
	f.t.Helper()
	f.write("pipelines/test.yaml", pipeline)
	run, err := f.SubmitRun(f.ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Pipeline: "test"}, Input: input})
	f.check(err)
	return run.ID
}

func (f *fleet) submitBatch(pipeline string, size, concurrency int) string {
	f.t.Helper()
	f.write("pipelines/test.yaml", pipeline)
	batch, err := f.SubmitBatch(f.ctx, service.Process, batchRequest(concurrency), tickets(size))
	f.check(err)
	return batch.ID
}

func batchRequest(concurrency int) protocol.BatchRequest {
	return protocol.BatchRequest{Submission: protocol.Submission{Pipeline: "test"}, Concurrency: concurrency}
}

// tickets yields AB-1 and onwards.
func tickets(count int) iter.Seq2[protocol.BatchTicket, error] {
	return func(yield func(protocol.BatchTicket, error) bool) {
		for i := 1; i <= count; i++ {
			if !yield(protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprintf("AB-%d", i), Title: "A ticket", Project: "AB"}}, nil) {
				return
			}
		}
	}
}

func (f *fleet) run(id string) protocol.RunView {
	f.t.Helper()
	run, err := f.GetRun(f.ctx, service.Process, id)
	f.check(err)
	return run
}

func (f *fleet) batch(id string) protocol.BatchView {
	f.t.Helper()
	batch, err := f.GetBatch(f.ctx, service.Process, id)
	f.check(err)
	return batch
}

func (f *fleet) awaitRun(id string, want protocol.Status) (run protocol.RunView) {
	f.t.Helper()
	rig.Eventually(f.t, "the run to come to rest", func() bool { run = f.run(id); return run.AtRest() })
	if run.Status != want {
		f.t.Fatalf("the run is %s, want %s: %+v", run.Status, want, run)
	}
	return run
}

func (f *fleet) awaitBatch(id string, want protocol.Counts) (batch protocol.BatchView) {
	f.t.Helper()
	rig.Eventually(f.t, "the batch to come to rest", func() bool { batch = f.batch(id); return batch.AtRest() })
	if batch.Counts != want {
		f.t.Fatalf("the batch has %+v, want %+v", batch.Counts, want)
	}
	return batch
}

func (f *fleet) awaitInFlight(count int) {
	f.t.Helper()
	rig.Eventually(f.t, fmt.Sprintf("%d calls in flight", count), func() bool { return f.provider.InFlight() == count })
}

// callers lists the agent of each request so far.
func (f *fleet) callers() (agents []string) {
	for _, request := range f.provider.Requests() {
		agents = append(agents, request.System[:min(len(request.System), len("backup"))])
	}
	return agents
}

// gate holds a provider's answers until it is opened.
func gate(t *testing.T) (held <-chan struct{}, open func()) {
	channel := make(chan struct{})
	open = sync.OnceFunc(func() { close(channel) })
	// The context ends before any clean-up runs, so a draining worker is never left waiting.
	context.AfterFunc(t.Context(), open)
	return channel, open
}

func answering(answers ...modeltest.Answer) modeltest.Options {
	return modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
		return answers[min(request.Number, len(answers))-1]
	}}
}

const (
	oneStep    = `steps: [{name: a, agent: first, input: "${ticket.key}"}]`
	plainStep  = `steps: [{name: a, agent: first}]`
	threeSteps = `steps: [{name: a, agent: first}, {name: b, agent: second}, {name: c, agent: third}]`
)
