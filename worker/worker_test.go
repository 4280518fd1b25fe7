package worker_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

func TestADrainingWorkerSavesItsCallAndHandsBackTheRest(t *testing.T) {
	t.Parallel()
	held, open := fleettest.Latch(t)
	f := fleettest.Start(t, fleettest.Options{Slots: -1, Provider: fleettest.Answering(modeltest.Answer{Text: "not JSON", Hold: held}, modeltest.Answer{})})
	drain := f.StartWorker(4, provider.New(modeltest.Getenv))
	id := f.Submit(`steps: [{name: a, agent: first, output_schema: {type: object, properties: {ok: {type: boolean}}}}]`, "input")
	f.AwaitInFlight(1)
	drain(open)
	if run := f.RunView(id); run.Steps[0].Status != protocol.Pending || run.Cost != f.Provider.Bill() || len(f.Provider.Requests()) != 1 {
		t.Fatalf("after draining: %+v", run)
	}

	f.StartWorker(1, provider.New(modeltest.Getenv))
	run := f.AwaitRun(id, protocol.Completed)
	requests := f.Provider.Requests()
	if len(requests) != 2 || requests[1].Messages[1].Text != "not JSON" || run.Steps[0].Attempts != 1 {
		t.Errorf("the next worker should make only the repair turn: %d calls, %+v", len(requests), run)
	}
}

type panicking struct{ model.Caller }

func (p panicking) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	if request.Messages[1].Text == "AB-2" {
		panic("a bug")
	}
	return p.Caller.Call(ctx, request)
}

func TestAPanicFailsOnlyItsStep(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	f.StartWorker(1, panicking{provider.New(modeltest.Getenv)})
	batch := f.AwaitBatch(f.StartBatch(fleettest.OneStep, 3, 1), protocol.Counts{Total: 3, Completed: 2, Failed: 1})
	if batch.Cost-batch.EstimatedCost != f.Provider.Bill() || batch.EstimatedCost == 0 {
		t.Errorf("the call that panicked should be charged as an estimate: %+v", batch.Summary)
	}
}

// hanging answers as the adapter does once a call's time is up.
type hanging struct{ calls *atomic.Int64 }

func (h hanging) Call(context.Context, model.Request) (model.Reply, error) {
	h.calls.Add(1)
	return model.Reply{}, &model.Error{Class: model.Retry, Hung: true, MaybeBilled: true, Message: "it did not answer"}
}

func TestACallThatHangsIsMadeOnlyOnceMore(t *testing.T) {
	t.Parallel()
	const retrying = `steps: [{name: a, agent: first, retry: {max: 2, backoff_secs: 0}}]`
	f, calls := fleettest.Start(t, fleettest.Options{Slots: -1}), &atomic.Int64{}
	f.StartWorker(4, hanging{calls})
	want := func(what string, count int64) {
		if got := calls.Swap(0); got != count {
			t.Errorf("%s made %d calls, want %d", what, got, count)
		}
	}
	f.AwaitRun(f.Submit(retrying, "input"), protocol.Failed)
	want("a single run", 2)
	f.AwaitBatch(f.StartBatch(retrying, 1, 1), protocol.Counts{Total: 1, Failed: 1})
	want("a batch of one", 2)
	id := f.StartBatch(retrying, 20, 3)
	rig.Eventually(t, "the batch to pause", func() bool { return f.BatchView(id).Status == protocol.Paused })
	want("a batch with three slots", 4)
}

func TestAThrottledModelTakesNoSlotAndNoAttempt(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: 1, Provider: fleettest.Answering(modeltest.Answer{Fault: modeltest.Overloaded, RetryAfter: time.Hour})})
	id := f.StartBatch(fleettest.OneStep, 3, 3)
	rig.Eventually(t, "the first call", func() bool { return len(f.Provider.Requests()) > 0 })

	f.Write("models.yaml", modeltest.New(t, modeltest.Options{}).ModelsYAML())
	f.AwaitBatch(f.StartBatch(fleettest.OneStep, 10, 10), protocol.Counts{Total: 10, Completed: 10})

	if batch := f.BatchView(id); batch.Status != protocol.Running || batch.InFlight != 0 || len(f.Provider.Requests()) != 1 || batch.Counts.Pending != 3 {
		t.Fatalf("after %d calls the throttled batch is %+v", len(f.Provider.Requests()), batch)
	}
	for position := 1; position <= 3; position++ {
		run := f.RunView(protocol.TicketRunID(id, position))
		if step := run.Steps[0]; step.Attempts > 1 || !strings.HasPrefix(step.Waiting, "the rate limit of mock/test-model, until ") {
			t.Errorf("%s is not just waiting: %+v", run.Key, step)
		}
	}
}
