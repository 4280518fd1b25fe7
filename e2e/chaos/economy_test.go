package chaos_test

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// killWorkers is sure to hit the worker that is sending or collecting a provider batch.
var killWorkers = fault{name: "kill -9 every worker", inject: func(s *faultRun) func() {
	outage(s, s.Workers, (*cluster.Node).Kill, (*cluster.Node).Restart)
	return nil
}}

// TestFaultsWithProviderBatches strikes in turn while a provider batch's creation has no reply yet, and as its results
// become ready. No fault may lose a paid reply, since the provider keeps the results.
func TestFaultsWithProviderBatches(t *testing.T) {
	t.Parallel()
	kinds := sized([]fault{killWorkers}, slices.Concat([]fault{killWorkers}, processFaults, serverFaults, failoverFaults))
	on, window := sized(singleServers, replicatedServers)(t), sized(3, 20)
	// A window of tickets takes a round for each step. Each kind strikes twice, and may let two more rounds pass.
	s := &faultRun{
		servers: on, random: rand.New(rand.NewPCG(*seed, 1)), log: &callLog{longest: time.Millisecond},
		lease: 2 * time.Second, tickets: window * sized(1, 2*len(kinds)),
	}
	var next atomic.Pointer[modeltest.BatchAnswer]
	script := func(batch modeltest.Batch) modeltest.BatchAnswer {
		if answer := next.Swap(nil); answer != nil {
			return *answer
		}
		return modeltest.BatchAnswer{Drop: batch.Number%2 == 0, CutResults: batch.Number%3 == 0}
	}
	s.Fleet = cluster.Start(t, cluster.Options{
		Dispatchers: 2, Workers: sized(1, 3), RedisURL: on.redisURL, NATSURL: on.nats.URL(), Lease: s.lease, Files: workspace,
		Model: modeltest.Options{Kind: protocol.KindAnthropic, Script: s.log.answer, BatchScript: script},
	})
	s.awaitCopies()
	request := chainBatch(window)
	request.Economy = true
	s.client = s.Client()

	faults := slices.Repeat(kinds, 2)
	for i, f := range faults {
		gate := make(chan struct{})
		answer := modeltest.BatchAnswer{HoldReply: gate}
		if i >= len(kinds) {
			answer = modeltest.BatchAnswer{Hold: gate}
		}
		if next.Store(&answer); i == 0 {
			s.batch = s.SubmitBatch(request, cluster.Tickets(s.tickets))
		}
		rig.Within(t, 2*time.Minute, "a provider batch before: "+f.name, func() bool { return next.Load() == nil })
		if answer.Hold != nil {
			close(gate)
		}
		repair := f.inject(s)
		if answer.HoldReply != nil {
			close(gate)
		}
		if repair != nil {
			repair()
		}
	}
	rig.Within(t, 10*time.Minute, "the last call", func() bool { return len(s.log.all()) >= s.tickets*len(steps) })
	s.awaitEnded(s.tickets)
	wantPaidOnce(t, s.Fleet, s.batch, s.tickets)
	calls := s.log.byTicket()
	for ticket := 1; ticket <= s.tickets; ticket++ {
		s.auditCommits(s.run(ticket), calls[ticket])
	}
	s.auditLeftovers()
	t.Logf("seed %d: %d tickets completed through %d faults, with %d calls in %d provider batches; ledger and bill %s",
		*seed, s.tickets, len(faults), len(s.log.all()), len(s.Model.Batches()), s.Model.Bill())
}
