package chaos_test

import (
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/worker/model/modeltest"
)

func TestScalingToEightWorkersAndBackRepeatsNoCall(t *testing.T) {
	t.Parallel()
	const workers, slots, tickets = 8, 2, 20
	release := make(chan struct{})
	f := cluster.Start(t, cluster.Options{
		Dispatchers: 1, Workers: 1, Files: workspace, Env: []string{"AGENTFLEET_WORKER_SLOTS=2"},
		Model: modeltest.Options{Script: func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Hold: release} }},
	})
	id := f.SubmitBatch(chainBatch(tickets), cluster.Tickets(tickets))
	f.AwaitCalls(slots)
	for range workers - 1 {
		f.AddWorker()
	}
	rig.Eventually(t, "every slot to have a call in flight", func() bool { return f.Model.InFlight() == workers*slots })

	leaving := f.Workers[:workers-1]
	for _, worker := range leaving {
		worker.Term()
		worker.AwaitOutput("stopping")
	}
	close(release)
	for _, worker := range leaving {
		wantEqual(t, "exit code", worker.Wait(), 0)
	}
	wantPaidOnce(t, f, id, tickets)
}
