package chaos_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

const shortLease = 2 * time.Second

func startFleet(t *testing.T, workers int, env ...string) *cluster.Fleet {
	t.Helper()
	return cluster.Start(t, cluster.Options{Dispatchers: 1, Workers: workers, Lease: shortLease, Files: workspace, Env: env})
}

// holdCalls keeps later calls in flight until release, and then answers them with the text.
func holdCalls(f *cluster.Fleet, text string) (release func()) {
	hold := make(chan struct{})
	f.Model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: text, Hold: hold} })
	return sync.OnceFunc(func() { close(hold) })
}

func TestACallOfFiveLeasesIsMadeOnce(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 2)
	f.Model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Delay: 5 * shortLease} })
	run := f.AwaitRun(f.SubmitRun(singleCall("slow")))
	wantEqual(t, "status", run.Status, protocol.Completed)
	wantEqual(t, "calls", len(f.Model.Requests()), 1)
	wantEqual(t, "cost", run.Cost, f.Model.Bill())
}

func TestAWorkerThatLostItsLeaseCannotWrite(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 1)
	answerStale := holdCalls(f, "stale")
	id := f.SubmitRun(singleCall("slow"))
	f.AwaitCalls(1)
	suspended := f.Workers[0]
	suspended.Freeze()

	// The stale reply waits in the worker's socket, and the worker wakes while the lease's new holder is still calling.
	answerFresh := holdCalls(f, "fresh")
	f.AddWorker()
	answerStale()
	f.AwaitCalls(2)
	suspended.Thaw()
	suspended.AwaitOutput("dropping a job")
	answerFresh()

	run := f.AwaitRun(id)
	wantEqual(t, "output", run.Output, "fresh")
	wantEqual(t, "calls", len(f.Model.Requests()), 2)
	transcripts, err := f.Client().Transcripts(t.Context(), id)
	check(t, err)
	for _, entry := range transcripts[0].Entries {
		if entry.Message != nil && entry.Message.Text == "stale" {
			t.Error("the stale reply was saved")
		}
	}
	if run.EstimatedCost == 0 || run.Cost < f.Model.Bill() {
		t.Errorf("the run cost %s, %s of it estimated, and the bill is %s", run.Cost, run.EstimatedCost, f.Model.Bill())
	}
}

func TestSIGTERMFinishesTheCallsInFlightAndHandsBackTheRest(t *testing.T) {
	t.Parallel()
	// With a lease longer than the test's time limit, only handing back can free a step.
	f := startFleet(t, 1, "AGENTFLEET_WORKER_SLOTS=2", "AGENTFLEET_WORKER_LEASE=1h")
	f.Write("agents/sorter.yaml", "system_prompt: Sort.\noutput_schema: {type: object, properties: {kind: {type: string}}, required: [kind]}\n")
	release := holdCalls(f, "not JSON, so a repair turn must follow")
	id := f.SubmitBatch(protocol.BatchRequest{Submission: protocol.Submission{Agent: "sorter"}}, cluster.Tickets(6))
	f.AwaitCalls(2)
	leaving := f.Workers[0]
	leaving.Term()
	leaving.AwaitOutput("stopping")
	release()
	wantEqual(t, "exit code", leaving.Wait(), 0)
	wantEqual(t, "calls by the worker that left", len(f.Model.Requests()), 2)

	f.Model.SetScript(nil)
	f.AddWorker()
	batch := f.AwaitBatch(id)
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 6, Completed: 6})
	wantEqual(t, "cost", batch.Cost, f.Model.Bill())
	repairs := 0
	for _, request := range f.Model.Requests() {
		if len(request.Messages) > 1 {
			repairs++
		}
	}
	wantEqual(t, "calls that went on from a saved turn", repairs, 2)
	wantEqual(t, "calls", len(f.Model.Requests()), 6+2)
}

func TestPaidRepliesOutlastARedisOutageLongerThanTheLease(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 2)
	release := holdCalls(f, "paid for")
	id := f.SubmitBatch(chainBatch(4), cluster.Tickets(4))
	f.AwaitCalls(4)
	f.Redis.Kill()
	release()
	// A worker logs this message only after the store has been down for several short leases.
	rig.Eventually(t, "a worker to report the outage", func() bool {
		return strings.Contains(f.Workers[0].Output()+f.Workers[1].Output(), "waiting for the store")
	})
	f.Redis.Restart()
	wantPaidOnce(t, f, id, 4)
}
