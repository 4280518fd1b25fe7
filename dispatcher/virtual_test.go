package dispatcher_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/e2e/rig"
	"agentfleet/internal/queue"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
)

// virtualFleet is a dispatcher and its workers inside a synctest bubble. They run only during await, so
// that days can pass without their polling.
type virtualFleet struct {
	*service.Service
	dispatcher *dispatcher.Dispatcher
	t          *testing.T
	dir        string
	store      *store.Store
	queue      lanes
	log        *slog.Logger
	workers    []*worker.Worker
}

const (
	cent        = protocol.Dollar / 100
	callTime    = 10 * time.Second
	costlyModel = `
providers: {mock: {kind: openai-compatible, base_url: "http://127.0.0.1/v1"}}
models: {test: {provider: mock, id: costly, %s, price: {input: 0, output: 100}}}
default: test`
)

// costlyCaller takes callTime and ten cents for each call.
type costlyCaller struct{}

func (costlyCaller) Call(context.Context, model.Request) (model.Reply, error) {
	time.Sleep(callTime)
	return model.Reply{
		Message: protocol.Message{Role: protocol.RoleAssistant, Text: modeltest.DefaultText, Stop: protocol.StopEnd},
		Usage:   protocol.Usage{Input: 100, Output: 1000}, UsageKnown: true,
	}, nil
}

func startVirtual(t *testing.T, daily, monthly *protocol.Money) virtualFleet {
	t.Helper()
	return startVirtualWith(t, costlyCaller{}, daily, monthly)
}

func startVirtualWith(t *testing.T, models model.Caller, daily, monthly *protocol.Money) virtualFleet {
	t.Helper()
	dir, log := t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	records, err := store.Open(t.Context(), &laggingEngine{Engine: memory.New()})
	rig.Must(t, err)
	messages := lanes{}
	for _, lane := range []protocol.Lane{protocol.LaneSingle, protocol.LaneBatch, protocol.LaneResult} {
		messages[lane] = make(chan protocol.Signal, 1000)
	}
	f := virtualFleet{
		t: t, dir: dir, store: records, queue: messages, log: log,
		dispatcher: dispatcher.New(dispatcher.Config{
			Store: records, Queue: messages, Log: log,
			Budgets: protocol.BudgetSettings{protocol.DailyBudget: {Limit: daily}, protocol.MonthlyBudget: {Limit: monthly}},
		}),
	}
	f.Service = service.New(service.Config{
		Store: records, Dispatcher: f.dispatcher, Workspace: func() *config.Workspace { return config.Load(dir) },
		Getenv: modeltest.Getenv, BatchConcurrency: 4, Log: log,
	})
	f.addWorker(models)
	f.useModel("max_output_tokens: 1000")
	rig.Must(t, f.dispatcher.Start(t.Context()))
	return f
}

func (f *virtualFleet) addWorker(models model.Caller) {
	f.workers = append(f.workers, worker.New(worker.Config{
		Store: f.store, Queue: f.queue, Scheduler: f.dispatcher, Models: models, Slots: 16, Lease: time.Minute, Log: f.log,
	}))
}

func (f virtualFleet) useModel(settings string) {
	f.t.Helper()
	rig.Must(f.t, os.WriteFile(filepath.Join(f.dir, "models.yaml"), fmt.Appendf(nil, costlyModel, settings), 0o600))
}

// numberedTickets returns T-1 and onwards.
func numberedTickets(count int) []protocol.BatchTicket {
	tickets := make([]protocol.BatchTicket, count)
	for i := range tickets {
		tickets[i].Key, tickets[i].Title = fmt.Sprint("T-", i+1), fmt.Sprint("Ticket number ", i+1)
	}
	return tickets
}

func (f virtualFleet) submit(tickets int) string {
	f.t.Helper()
	return f.submitTickets(protocol.BatchRequest{Submission: protocol.Submission{Agent: "assistant"}}, numberedTickets(tickets))
}

func (f virtualFleet) submitTickets(request protocol.BatchRequest, tickets []protocol.BatchTicket) string {
	f.t.Helper()
	batch, err := f.SubmitBatch(f.t.Context(), service.Process, request, func(yield func(protocol.BatchTicket, error) bool) {
		for _, ticket := range tickets {
			if !yield(ticket, nil) {
				return
			}
		}
	})
	rig.Must(f.t, err)
	return batch.ID
}

func (f virtualFleet) summary(id string) protocol.Summary {
	f.t.Helper()
	if protocol.IsBatch(id) {
		batch, err := f.GetBatch(f.t.Context(), service.Process, id)
		rig.Must(f.t, err)
		return batch.Summary
	}
	run, err := f.GetRun(f.t.Context(), service.Process, id)
	rig.Must(f.t, err)
	return run.Summary
}

// await runs the fleet until the work is at rest, and checks that the work is paused for the cause.
// With no cause, the work must be completed.
func (f virtualFleet) await(cause protocol.PauseCause, ids ...string) {
	f.t.Helper()
	ctx, stop := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	loops := []func(context.Context) error{f.dispatcher.Run}
	for _, w := range f.workers {
		loops = append(loops, w.Run)
		running.Go(func() { w.Announce(ctx, "virtual", "dev") })
	}
	for _, run := range loops {
		running.Go(func() {
			if err := run(ctx); err != nil {
				f.t.Error(err)
			}
		})
	}
	// The sleep lets the goroutines of the last calls of Pull end, as a bubble requires.
	defer func() { stop(); running.Wait(); time.Sleep(callTime) }()
	for _, id := range ids {
		for giveUp := time.Now().Add(10 * time.Minute); !f.summary(id).AtRest() && time.Now().Before(giveUp); {
			time.Sleep(time.Second)
		}
		if work := f.summary(id); cause == "" && work.Status != protocol.Completed || cause != "" && (work.Pause == nil || work.Pause.Cause != cause) {
			f.t.Fatalf("%s is %s with %+v, want the pause %q", id, work.Status, work.Pause, cause)
		}
	}
}

// laggingEngine delays the commits of a context that has a time.Duration under commitLag.
type laggingEngine struct {
	engine.Engine
	// idlePolls counts the reads of a batch's suspects since the last commit.
	idlePolls atomic.Int64
}

type commitLag struct{}

func (e *laggingEngine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	if lag, ok := ctx.Value(commitLag{}).(time.Duration); ok {
		time.Sleep(lag)
	}
	defer e.idlePolls.Store(0)
	return e.Engine.Commit(ctx, txn)
}

// Read slows the breaker's polls while nothing is committed, since minutes of an outage would otherwise decode the
// same suspects thousands of times. The first polls after a commit keep their pace.
func (e *laggingEngine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	if list, _ := queries[0].(engine.Range); strings.HasPrefix(list.Key, "line:suspects:") && e.idlePolls.Add(1) > 2 {
		time.Sleep(400 * time.Millisecond)
	}
	return e.Engine.Read(ctx, queries...)
}

// lanes is a queue that never loses a message.
type lanes map[protocol.Lane]chan protocol.Signal

func (lanes) Ensure(context.Context) (string, error) { return "first", nil }

func (l lanes) Publish(_ context.Context, signals ...protocol.Signal) error {
	for _, signal := range signals {
		l[signal.Lane] <- signal
	}
	return nil
}

func (l lanes) Pull(lane protocol.Lane, limit int, wait time.Duration) (<-chan queue.Delivery, error) {
	deliveries := make(chan queue.Delivery, limit)
	go func() {
		defer close(deliveries)
		end := time.After(wait + time.Millisecond)
		for range limit {
			select {
			case signal := <-l[lane]:
				deliveries <- delivery{signal, l[lane]}
			case <-end:
				return
			}
		}
	}()
	return deliveries, nil
}

type delivery struct {
	signal protocol.Signal
	lane   chan protocol.Signal
}

func (d delivery) Signal() protocol.Signal { return d.signal }
func (d delivery) Return()                 { d.lane <- d.signal }
func (delivery) Ack()                      {}
func (delivery) Extend()                   {}

func expectWords(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, words := range wanted {
		if !strings.Contains(text, words) {
			t.Errorf("want %q in:\n%s", words, text)
		}
	}
}
