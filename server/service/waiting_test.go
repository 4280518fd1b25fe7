package service_test

import (
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestWorkSaysThatItWaitsForAWorkerOrForItsTurn(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	id := f.StartBatch(fleettest.OneStep, 2, 1)
	first, second := protocol.TicketRunID(id, 1), protocol.TicketRunID(id, 2)
	wantAll := func(want string) {
		t.Helper()
		batches, err := f.ListBatches(f.Ctx, service.Process, protocol.Page{Limit: 1})
		f.Check(err)
		tickets, err := f.BatchTickets(f.Ctx, service.Process, id, protocol.Page{Limit: 1})
		f.Check(err)
		run := f.RunView(first)
		for i, got := range []string{f.BatchView(id).Waiting, batches[0].Waiting, tickets[0].Waiting, run.Waiting, run.Steps[0].Waiting} {
			if got != want {
				t.Errorf("view %d waits for %q, want %q", i, got, want)
			}
		}
	}
	rig.Eventually(t, "the step to say that it waits", func() bool { return f.RunView(first).Steps[0].Waiting != "" })
	if waited := time.Since(f.RunView(first).CreatedAt); waited < 900*time.Millisecond {
		t.Errorf("a wait of %s is reported", waited)
	}
	wantAll("a worker to start, since none is running")
	if got := f.RunView(second).Waiting; got != "its turn in the batch" {
		t.Errorf("the second ticket waits for %q", got)
	}

	f.Check(registry.Announce(f.Ctx, f.Store.DB, "busy", protocol.WorkerInfo{Slots: 1, SlotsInUse: 1}, 0, time.Hour))
	wantAll("a free worker")
	f.Check(registry.Announce(f.Ctx, f.Store.DB, "busy", protocol.WorkerInfo{Draining: true}, 0, time.Hour))
	wantAll("a worker to start, since none is running")
	f.Check(registry.SetMode(f.Ctx, f.Store.DB, registry.ModeCommand))
	wantAll("a free worker")
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	wantAll("")
}

func TestWorkSaysThatItWaitsForItsNextAttempt(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: fleettest.Answering(modeltest.Answer{Text: "no JSON"})})
	id := f.StartBatch(`steps: [{name: a, agent: first, output_schema: {type: object}, retry: {max: 1, backoff_secs: 300}}]`, 1, 1)
	rig.Eventually(t, "the batch to wait", func() bool { return f.BatchView(id).Waiting == "the next attempt of a step that failed" })
	if run := f.RunView(protocol.TicketRunID(id, 1)); run.Waiting != "its next attempt" {
		t.Errorf("the run waits for %q", run.Waiting)
	}
}

func TestABatchWithACallInFlightSaysWhatSlowsIt(t *testing.T) {
	t.Parallel()
	held, _ := fleettest.Latch(t)
	provider := fleettest.Holding("first", held)
	provider.Limits.Concurrency = 1
	f := fleettest.Start(t, fleettest.Options{Provider: provider})
	id := f.StartBatch(fleettest.OneStep, 2, 2)
	f.AwaitInFlight(1)
	rig.Eventually(t, "the batch to be slowed", func() bool { return strings.HasPrefix(f.BatchView(id).SlowedBy, "the rate limit of ") })
	waits := f.RunView(protocol.TicketRunID(id, 1)).Waiting + f.RunView(protocol.TicketRunID(id, 2)).Waiting
	if batch := f.BatchView(id); batch.Waiting != "" || waits != batch.SlowedBy {
		t.Errorf("the batch waits for %q, and its runs for %q", batch.Waiting, waits)
	}
}
