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
	// With three workers, the window leaves none of them idle and some slots free.
	window, slots = 12, 5
	// Calls are brisk between faults. They turn slow just before each, so that it lands among both calls
	// and commits, and so that tickets are left for the faults to come.
	briskCall, slowCall = 100 * time.Millisecond, 1200 * time.Millisecond
	fewestFaults        = 50
)

func TestFaultsOnSingleServers(t *testing.T) {
	t.Parallel()
	besiege(t, singleServers(t), slices.Concat(processFaults, serverFaults, proxyFaults))
}

func TestFaultsOnReplicatedServers(t *testing.T) {
	t.Parallel()
	besiege(t, replicatedServers(t), sized(failoverFaults, slices.Concat(processFaults, serverFaults, failoverFaults)))
}

// siege is one batch under a series of faults.
type siege struct {
	*cluster.Fleet
	servers
	client *api.Client
	random *rand.Rand
	lease  time.Duration
	log    *callLog

	batch   string
	tickets int
	// ended is the number of tickets, from the first on, that are known to have ended.
	ended int
	blows []*blow
}

// blow is a fault as it happened.
type blow struct {
	fault
	start, end, repaired time.Time

	// The audit fills in the rest. standstill is the longest that any ticket did not move, and recovery
	// the longest that one did not once the fault had ended.
	repeats              int
	standstill, recovery time.Duration
}

func besiege(t *testing.T, on servers, kinds []fault) {
	t.Helper()
	s := &siege{
		servers: on, random: rand.New(rand.NewPCG(*seed, 0)), log: &callLog{longest: briskCall},
		lease: sized(2*time.Second, 3*time.Second), tickets: sized(200+12*len(kinds), 2000),
	}
	s.Fleet = cluster.Start(t, cluster.Options{
		Dispatchers: 2, Workers: 3, RedisURL: on.redisURL, NATSURL: on.nats.URL(), Lease: s.lease, Files: workspace,
		Env: []string{fmt.Sprint("AGENTFLEET_WORKER_SLOTS=", slots)}, Model: modeltest.Options{Script: s.log.answer},
	})
	s.awaitCopies()
	s.client, s.batch = s.Client(), s.SubmitBatch(chainBatch(window), cluster.Tickets(s.tickets))

	faults := slices.Repeat(kinds, sized(1, (fewestFaults+len(kinds)-1)/len(kinds)))
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for i, next := range faults {
		// The long form spreads its faults, leaving a quarter of the batch for repairs that run late.
		s.AwaitCalls(window + sized(0, i*s.tickets*len(steps)*3/4/len(faults)))
		s.suffer(next)
	}
	s.awaitEnded(s.tickets)
	s.audit()
}

// suffer strikes, and returns once every ticket that was under way has moved on and the fleet is whole.
func (s *siege) suffer(f fault) {
	if s.log.latestTicket() == s.tickets {
		s.t.Fatalf("the batch ran out of tickets after %d faults", len(s.blows))
	}
	defer func() {
		if s.t.Failed() {
			s.t.Logf("that was fault %d: %s", len(s.blows)+1, f.name)
		}
	}()
	s.log.setLongest(slowCall)
	s.AwaitCalls(len(s.log.all()) + window/2)
	b := &blow{fault: f, start: time.Now()}
	repair := f.strike(s)
	b.end = time.Now()

	started := s.log.latestTicket()
	s.awaitEnded(started)
	rig.Eventually(s.t, "the tickets that were admitted to start", func() bool {
		called := s.log.byTicket()
		for ticket := started + 1; ticket <= min(started+window, s.tickets); ticket++ {
			if called[ticket] == nil {
				return false
			}
		}
		return true
	})
	if b.repaired = time.Now(); repair != nil {
		repair()
	}
	s.log.setLongest(briskCall)
	s.blows = append(s.blows, b)
}

func (s *siege) awaitEnded(through int) {
	for ; s.ended < through; s.ended++ {
		rig.Eventually(s.t, fmt.Sprint("ticket ", s.ended+1, " to end"), func() bool { return s.run(s.ended + 1).Status.Ended() })
	}
}

func (s *siege) run(ticket int) (run protocol.RunView) {
	rig.Eventually(s.t, "the API to answer", func() bool {
		var err error
		run, err = s.client.Run(s.t.Context(), protocol.TicketRunID(s.batch, ticket))
		return err == nil
	})
	return run
}
