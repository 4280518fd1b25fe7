package format

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher"
	"agentfleet/e2e/rig"
	"agentfleet/internal/queue/nats"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker"
	"agentfleet/worker/model"
	"agentfleet/worker/tool/finder"
)

type fleet struct {
	*service.Service
	dispatcher *dispatcher.Dispatcher
	t          *testing.T
	ctx        context.Context
	store      *store.Store
	queue      *nats.Queue
}

var all = protocol.Page{Limit: 1000}

func logTo(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

func newFleet(t *testing.T, records engine.Engine) *fleet {
	f := &fleet{t: t, ctx: t.Context()}
	var err error
	f.store, err = store.Open(f.ctx, records)
	check(t, err)
	f.queue, err = nats.Embed(t.TempDir(), time.Second, logTo(t))
	check(t, err)
	t.Cleanup(func() { f.queue.Close() })
	f.dispatcher = dispatcher.New(dispatcher.Config{Store: f.store, Queue: f.queue, Log: logTo(t)})
	f.Service = service.New(service.Config{
		Store: f.store, Dispatcher: f.dispatcher, Workspace: func() *config.Workspace { return config.Load("testdata/workspace") },
		Getenv: func(string) string { return "" }, BatchConcurrency: 1, Log: logTo(t),
	})
	check(t, f.dispatcher.Start(f.ctx))
	return f
}

// run keeps a dispatcher and a worker going until stop returns.
func (f *fleet) run(models model.Caller) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = f.dispatcher.Run(ctx) })
	running.Go(func() {
		_ = worker.New(worker.Config{
			Store: f.store, Queue: f.queue, Scheduler: f.dispatcher, Models: models, Slots: 4, Lease: time.Minute, Log: logTo(f.t),
			Tools: finder.New(finder.Config{Getenv: func(string) string { return "" }, Log: logTo(f.t)}),
		}).Run(ctx)
	})
	f.t.Cleanup(running.Wait)
	return func() {
		cancel()
		running.Wait()
	}
}

// scripted answers with placeholders, but fails the inputs that it lists.
type scripted map[string]model.Class

func (s scripted) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	if class, fails := s[request.Messages[1].Text]; fails {
		return model.Reply{}, &model.Error{Class: class, Message: "scripted fault", RequestID: "req-0"}
	}
	reply, err := model.DryRun{}.Call(ctx, request)
	reply.Usage, reply.UsageKnown, reply.RequestID = protocol.Usage{Input: 100, CacheRead: 20, Output: 10}, true, "req-1"
	return reply, err
}

func (f *fleet) submitBatch(request protocol.Submission, keys ...string) string {
	request.Pipeline = cmp.Or(request.Pipeline, "review")
	batch, err := f.SubmitBatch(f.ctx, service.Process, protocol.BatchRequest{Submission: request}, func(yield func(protocol.BatchTicket, error) bool) {
		for _, key := range keys {
			yield(protocol.BatchTicket{Ticket: protocol.Ticket{Key: key, Title: "Café ☕ " + key, Project: "AB"}, Skip: key == "SKIP-1"}, nil)
		}
	})
	check(f.t, err)
	rig.Eventually(f.t, "a batch to come to rest", func() bool {
		batch, err = f.GetBatch(f.ctx, service.Process, batch.ID)
		check(f.t, err)
		if batch.Status == protocol.Completed {
			events, err := f.Events(f.ctx, service.Process, batch.ID, 0)
			return err == nil && events[len(events)-1].Run == ""
		}
		return batch.AtRest()
	})
	return batch.ID
}

func (f *fleet) leaveWorkInEveryState() {
	stop := f.run(scripted{"FAIL-1": model.Fail, "PAUSE-1": model.Pause})
	f.submitBatch(protocol.Submission{}, "AB-1", "FAIL-1", "SKIP-1")
	f.submitBatch(protocol.Submission{DryRun: true}, "AB-2")
	f.submitBatch(protocol.Submission{}, "AB-3", "PAUSE-1", "AB-4")
	check(f.t, f.CancelBatch(f.ctx, service.Process, f.submitBatch(protocol.Submission{MaxCost: new(protocol.Money(1))}, "AB-5", "AB-6")))
	f.submitBatch(protocol.Submission{Pipeline: "gated"}, "AB-7", "ASK-1")
	chat, err := f.StartChat(f.ctx, service.Process, protocol.ChatRequest{Agent: "judge"})
	check(f.t, err)
	reply, err := f.Say(f.ctx, service.Process, chat.ID, protocol.ChatMessage{Text: "Hello"})
	check(f.t, err)
	rig.Eventually(f.t, "the chat's answer", func() bool {
		run, err := f.GetRun(f.ctx, service.Process, reply.Run.ID)
		return err == nil && run.AtRest()
	})
	stop()

	// One single run is left queued, and one with a call in flight at a worker that died.
	for i := range 2 {
		run, err := f.SubmitRun(f.ctx, service.Process, protocol.RunRequest{Submission: protocol.Submission{Agent: "judge"}, Input: fmt.Sprint("input ", i)})
		check(f.t, err)
		if i == 1 {
			lease, err := f.store.Claim(f.ctx, store.JobID{Run: run.ID, Step: "judge"}, time.Second, logTo(f.t))
			check(f.t, err)
			snapshot, err := f.store.Snapshot(f.ctx, lease.Run.Snapshot)
			check(f.t, err)
			reservation := store.Reservation{Model: snapshot.Agents["judge"].Model}
			reservation.Ask.Price, reservation.Ask.InputBound, reservation.Ask.MaxOutput = reservation.Model.Price, 500, 100
			_, err = lease.Reserve(f.ctx, reservation)
			check(f.t, err)
		}
	}
}

// everything gives all that users can read, as JSON.
func (f *fleet) everything() []byte {
	var seen struct {
		Batches     []protocol.BatchView
		Runs        []protocol.RunView
		Transcripts [][]protocol.Transcript
		Events      [][]protocol.Event
		Spend       protocol.SpendReport
		Calls       []protocol.Call
		Artifacts   []protocol.Artifact
		Approvals   []protocol.Approval
		Writes      []protocol.Write
		Chats       []protocol.ChatView
		Turns       [][]protocol.Turn
	}
	var err error
	seen.Batches, err = f.ListBatches(f.ctx, service.Process, all)
	check(f.t, err)
	for i, batch := range seen.Batches {
		seen.Batches[i].Tickets, err = f.BatchTickets(f.ctx, service.Process, batch.ID, all)
		check(f.t, err)
	}
	seen.Runs, err = f.ListRuns(f.ctx, service.Process, all)
	check(f.t, err)
	for _, run := range seen.Runs {
		transcripts, err := f.Transcripts(f.ctx, service.Process, run.ID)
		check(f.t, err)
		events, err := f.Events(f.ctx, service.Process, run.ID, 0)
		check(f.t, err)
		seen.Transcripts, seen.Events = append(seen.Transcripts, transcripts), append(seen.Events, events)
		for _, listed := range run.Artifacts {
			artifact, err := f.Artifact(f.ctx, service.Process, run.ID, listed.Name)
			check(f.t, err)
			seen.Artifacts = append(seen.Artifacts, artifact)
		}
	}
	seen.Approvals, err = f.Approvals(f.ctx, service.Process, all)
	check(f.t, err)
	seen.Writes, err = f.OpenWrites(f.ctx, service.Process, all)
	check(f.t, err)
	seen.Chats, err = f.ListChats(f.ctx, service.Process, all)
	check(f.t, err)
	for _, chat := range seen.Chats {
		turns, err := f.ChatTurns(f.ctx, service.Process, chat.ID, all)
		check(f.t, err)
		seen.Turns = append(seen.Turns, turns)
	}
	seen.Spend, err = f.Spend(f.ctx, service.Process, protocol.SpendQuery{By: protocol.ByBatch})
	check(f.t, err)
	seen.Calls, err = f.Calls(f.ctx, service.Process, protocol.SpendQuery{}, all)
	check(f.t, err)
	text, err := json.Marshal(seen)
	check(f.t, err)
	return text
}

// finishAll resumes, retries and approves all stored work, and expects every ticket and run to complete.
func (f *fleet) finishAll() {
	defer f.run(scripted{})()
	batches, err := f.ListBatches(f.ctx, service.Process, all)
	check(f.t, err)
	for _, batch := range batches {
		_, err := f.RetryBatch(f.ctx, service.Process, batch.ID, protocol.RetryRequest{})
		check(f.t, err)
		check(f.t, f.ResumeBatch(f.ctx, service.Process, batch.ID, protocol.ResumeRequest{MaxCost: new(protocol.DefaultCap)}))
	}
	questions, err := f.Approvals(f.ctx, service.Process, all)
	check(f.t, err)
	for _, question := range questions {
		_, err := f.Decide(f.ctx, service.Process, question.Run, protocol.Decision{Approved: true})
		check(f.t, err)
	}
	rig.Eventually(f.t, "all stored work to complete", func() bool {
		active, err := f.store.ActiveWork(f.ctx)
		check(f.t, err)
		return len(active) == 0
	})
	runs, err := f.ListRuns(f.ctx, service.Process, all)
	check(f.t, err)
	for _, run := range runs {
		if run.Status != protocol.Completed {
			f.t.Errorf("a stored run ended as %s: %s", run.Status, run.Error)
		}
	}
}
