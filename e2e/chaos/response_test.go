package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/worker/model/modeltest"
)

// These tests are not parallel, so that other tests do not disturb their timings.

func report(t *testing.T, what string, took []time.Duration, limit time.Duration) {
	t.Helper()
	slices.Sort(took)
	t.Logf("%s, %d times: median %s, worst %s", what, len(took), took[len(took)/2].Round(time.Millisecond), slices.Max(took).Round(time.Millisecond))
	wantWithin(t, what, slices.Max(took), limit)
}

func TestCancelReachesTheCallsInFlight(t *testing.T) {
	const inFlight = 32
	f := cluster.Start(t, cluster.Options{Dispatchers: 1, Workers: 2, Files: workspace})
	holdCalls(f, "never sent")
	var took []time.Duration
	for round := range sized(1, 10) {
		id := f.SubmitBatch(chainBatch(inFlight), cluster.Tickets(100))
		f.AwaitCalls((round + 1) * inFlight)
		start := time.Now()
		check(t, f.Client().Cancel(t.Context(), api.Batch, id))
		rig.Eventually(t, "the calls to be dropped", func() bool { return f.Model.InFlight() == 0 })
		took = append(took, time.Since(start))
		wantEqual(t, "counts", f.AwaitBatch(id).Counts, protocol.Counts{Total: 100, Cancelled: 100})
		wantEqual(t, "calls", len(f.Model.Requests()), (round+1)*inFlight)
	}
	report(t, fmt.Sprint("from cancel to the last of ", inFlight, " calls dropped"), took, 2*time.Second)
}

func TestASingleRunTakesTheNextFreeSlotFromABatch(t *testing.T) {
	const busySlots = 8
	// Each value sent lets one of the batch's calls finish. Single runs are answered at once.
	finish := make(chan struct{})
	f := cluster.Start(t, cluster.Options{
		Dispatchers: 1, Workers: 2, Files: workspace, Env: []string{fmt.Sprint("AGENTFLEET_WORKER_SLOTS=", busySlots/2)},
		Model: modeltest.Options{Script: func(request modeltest.Request) modeltest.Answer {
			if request.Input() == "single" {
				return modeltest.Answer{}
			}
			return modeltest.Answer{Hold: finish}
		}},
	})
	tickets := sized(100, 10_000)
	f.SubmitBatch(chainBatch(256), cluster.Tickets(tickets))
	var took []time.Duration
	for range sized(1, 20) {
		rig.Eventually(t, "the batch to fill every slot", func() bool { return f.Model.InFlight() == busySlots })
		before := len(f.Model.Requests())
		id := f.SubmitRun(singleCall("single"))
		rig.Eventually(t, "the run to be queued", func() bool {
			run, err := f.Client().Run(t.Context(), id)
			return err == nil && run.Status == protocol.Running
		})
		// In the long form, the slot frees at any point of the workers' polling.
		time.Sleep(sized(time.Second, 100*time.Millisecond+rand.N(time.Second)))
		freed := time.Now()
		finish <- struct{}{}
		f.AwaitCalls(before + 1)
		next := f.Model.Requests()[before]
		if next.Input() != "single" {
			t.Fatalf("the free slot went to %q", next.Input())
		}
		took = append(took, next.At.Sub(freed))
		wantEqual(t, "status", f.AwaitRun(id).Status, protocol.Completed)
	}
	report(t, fmt.Sprint("from a free slot to a single run's call, behind ", tickets, " tickets"), took, time.Second)
}
