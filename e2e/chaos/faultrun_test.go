package chaos_test

import (
	"flag"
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

var seed = flag.Uint64("seed", 1, "chooses the order of faults, their victims and their lengths")

const (
	// Calls are fast between faults and slow from just before each, so that a fault hits both calls and
	// commits, and so that tickets are left for later faults.
	fastCall, slowCall = 100 * time.Millisecond, 1200 * time.Millisecond
	fewestFaults       = 50
)

// concurrency is the batch's limit. Three workers with workerSlots each all have work, and some slots stay free.
// A run uses up tickets in proportion to the limit, so the short form has a lower one.
func concurrency() int { return sized(7, 12) }

func workerSlots() int { return sized(3, 5) }

func TestFaultsOnSingleServers(t *testing.T) {
	t.Parallel()
	runUnderFaults(t, singleServers(t), slices.Concat(processFaults, serverFaults, proxyFaults))
}

func TestFaultsOnReplicatedServers(t *testing.T) {
	t.Parallel()
	runUnderFaults(t, replicatedServers(t), sized(failoverFaults, slices.Concat(processFaults, serverFaults, failoverFaults)))
}

// faultRun is one batch under a series of faults.
type faultRun struct {
	*cluster.Fleet
	servers
	client *api.Client
	random *rand.Rand
	lease  time.Duration
	log    *callLog

	batch   string
	tickets int
	// ended counts the leading tickets that are known to have ended.
	ended      int
	injections []*injection
}

// injection records one use of a fault.
type injection struct {
	fault
	start, end, repaired time.Time

	// The audit fills in the rest. standstill is the longest time that any ticket did not move, and
	// recovery is the longest such time after the fault had ended.
	repeats              int
	standstill, recovery time.Duration
}

func runUnderFaults(t *testing.T, on servers, kinds []fault) {
	t.Helper()
	s := &faultRun{
		servers: on, random: rand.New(rand.NewPCG(*seed, 0)), log: &callLog{longest: fastCall},
		lease: sized(2*time.Second, 3*time.Second), tickets: sized((17+len(kinds))*concurrency(), 2000),
	}
	s.Fleet = cluster.Start(t, cluster.Options{
		Dispatchers: 2, Workers: 3, RedisURL: on.redisURL, NATSURL: on.nats.URL(), Lease: s.lease, Files: workspace,
		Env: []string{fmt.Sprint("AGENTFLEET_WORKER_SLOTS=", workerSlots())}, Model: modeltest.Options{Script: s.log.answer},
	})
	s.awaitCopies()
	s.client, s.batch = s.Client(), s.SubmitBatch(chainBatch(concurrency()), cluster.Tickets(s.tickets))

	faults := slices.Repeat(kinds, sized(1, (fewestFaults+len(kinds)-1)/len(kinds)))
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for i, next := range faults {
		// The long form spreads its faults, leaving a quarter of the batch for repairs that run late.
		s.AwaitCalls(concurrency() + sized(0, i*s.tickets*len(steps)*3/4/len(faults)))
		s.survive(next)
	}
	s.awaitEnded(s.tickets)
	s.audit()
}

// survive injects a fault, and returns once every ticket that was in progress has ended and the fault is repaired.
func (s *faultRun) survive(f fault) {
	if s.log.latestTicket() == s.tickets {
		s.t.Fatalf("the batch ran out of tickets after %d faults", len(s.injections))
	}
	defer func() {
		if s.t.Failed() {
			s.t.Logf("that was fault %d: %s", len(s.injections)+1, f.name)
		}
	}()
	s.log.setLongest(slowCall)
	s.AwaitCalls(len(s.log.all()) + concurrency()/2)
	hit := &injection{fault: f, start: time.Now()}
	repair := f.inject(s)
	hit.end = time.Now()

	started := s.log.latestTicket()
	s.awaitEnded(started)
	rig.Eventually(s.t, "the tickets that were admitted to start", func() bool {
		called := s.log.byTicket()
		for ticket := started + 1; ticket <= min(started+concurrency(), s.tickets); ticket++ {
			if called[ticket] == nil {
				return false
			}
		}
		return true
	})
	if hit.repaired = time.Now(); repair != nil {
		repair()
	}
	s.log.setLongest(fastCall)
	s.injections = append(s.injections, hit)
}

func (s *faultRun) awaitEnded(through int) {
	for ; s.ended < through; s.ended++ {
		rig.Eventually(s.t, fmt.Sprint("ticket ", s.ended+1, " to end"), func() bool { return s.run(s.ended + 1).Status.Ended() })
	}
}

func (s *faultRun) run(ticket int) (run protocol.RunView) {
	rig.Eventually(s.t, "the API to answer", func() bool {
		var err error
		run, err = s.client.Run(s.t.Context(), protocol.TicketRunID(s.batch, ticket))
		return err == nil
	})
	return run
}
