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

var (
	seed       = flag.Uint64("seed", 1, "chooses the order of faults, their victims and their lengths")
	faultCount = flag.Int("faults", 100, "with -long, how many faults TestFaults injects in all")
)

const (
	// Calls are fast between faults and slow from just before each, so that a fault hits both calls and
	// commits, and so that tickets are left for later faults.
	fastCall, slowCall = 100 * time.Millisecond, 1200 * time.Millisecond
	// mostFaults is what one fleet can meet in about twenty minutes.
	mostFaults = 64
)

// concurrency is the batch's limit. Three workers with workerSlots each all have work, and some slots stay free.
// A run uses up tickets in proportion to the limit, so the short form has a lower one.
func concurrency() int { return sized(7, 12) }

func workerSlots() int { return sized(3, 5) }

// setup is a kind of fleet, and the faults that it meets.
type setup struct {
	name  string
	start func(*testing.T) servers
	kinds []fault
	// ticketsPerFault is enough for the tickets that end while the long form waits for a recovery and a repair.
	ticketsPerFault int
}

func setups() []setup {
	all := []setup{
		{"single servers", singleServers, slices.Concat(processFaults, serverFaults, proxyFaults), 40},
		{"replicated servers", replicatedServers, sized(failoverFaults, slices.Concat(processFaults, serverFaults, failoverFaults)), 40},
	}
	if !*long || !*partitions {
		return all
	}
	return append(all,
		setup{"single servers, partitioned", singleHosts, slices.Concat(clientPartitions, providerPartitions), 60},
		setup{"replicated servers, partitioned", replicatedHosts, slices.Concat(clientPartitions, serverPartitions), 70})
}

// TestFaults shares the faults among fleets that run side by side.
func TestFaults(t *testing.T) {
	t.Parallel()
	all := setups()
	fleets := len(all) * sized(1, (*faultCount-1)/(len(all)*mostFaults)+1)
	for i := range fleets {
		on := all[i%len(all)]
		t.Run(fmt.Sprint(on.name, " ", i/len(all)+1), func(t *testing.T) {
			t.Parallel()
			runUnderFaults(t, on, uint64(i), sized(len(on.kinds), (*faultCount+i)/fleets))
		})
	}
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
	// limit is the longest that the recovery may take.
	limit time.Duration

	// The audit fills in the rest. standstill is the longest time that any ticket did not move, and
	// recovery is the longest such time after the fault had ended.
	repeats              int
	standstill, recovery time.Duration
}

func runUnderFaults(t *testing.T, on setup, fleet uint64, count int) {
	t.Helper()
	s := &faultRun{
		random: rand.New(rand.NewPCG(*seed, fleet)), log: &callLog{longest: fastCall}, lease: sized(2*time.Second, 3*time.Second),
	}
	faults := s.choose(on.kinds, count)
	s.tickets = sized((17+count)*concurrency(), (5+count)*on.ticketsPerFault)
	for _, f := range faults {
		s.tickets += int(f.unnoticed.Seconds()) * concurrency() / 2
	}
	totals.expect(count)
	s.servers = on.start(t)
	s.Fleet = cluster.Start(t, cluster.Options{
		Dispatchers: 2, Workers: 3, RedisURL: s.redisURL, NATSURL: s.nats.URL(), Network: s.network, Lease: s.lease, Files: workspace,
		Env: []string{fmt.Sprint("AGENTFLEET_WORKER_SLOTS=", workerSlots())}, Model: modeltest.Options{Script: s.log.answer},
	})
	s.awaitCopies()
	s.client, s.batch = s.Client(), s.SubmitBatch(chainBatch(concurrency()), cluster.Tickets(s.tickets))

	for i, next := range faults {
		// The long form spreads its faults, leaving half of the batch for repairs that run late.
		s.awaitCalls(concurrency() + sized(0, i*s.tickets*len(steps)/2/len(faults)))
		if s.log.latestTicket() > s.tickets-concurrency() {
			break
		}
		s.survive(next)
	}
	s.awaitEnded(s.tickets)
	s.audit(on.name)
	wantEqual(t, "faults before the batch ran out of tickets", len(s.injections), count)
}

// choose takes the kinds in rounds, so that each strikes about as often as the others.
func (s *faultRun) choose(kinds []fault, count int) (faults []fault) {
	for kinds = slices.Clone(kinds); len(faults) < count; {
		s.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		faults = append(faults, kinds...)
		kinds = slices.DeleteFunc(kinds, func(f fault) bool { return f.unnoticed > 0 })
	}
	return faults[:count]
}

func (s *faultRun) awaitCalls(count int) {
	rig.Eventually(s.t, fmt.Sprint(count, " calls to the provider"), func() bool { return s.log.count() >= count })
}

// survive injects a fault, and returns once every ticket that was in progress has ended and the fault is repaired.
func (s *faultRun) survive(f fault) {
	defer func() {
		if s.t.Failed() {
			s.t.Logf("that was fault %d: %s", len(s.injections)+1, f.name)
		}
	}()
	s.log.setLongest(slowCall)
	s.awaitCalls(s.log.count() + concurrency()/2)
	hit := &injection{fault: f, start: time.Now(), limit: s.lease + 5*time.Second + f.unnoticed}
	repair := f.inject(s)
	hit.end = time.Now()

	started := s.log.latestTicket()
	s.awaitEnded(started)
	rig.Eventually(s.t, "the tickets that were admitted to start", func() bool {
		for ticket := started + 1; ticket <= min(started+concurrency(), s.tickets); ticket++ {
			if !s.log.hasCalled(ticket) {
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
		rig.Within(s.t, 3*rig.WaitLimit, fmt.Sprint("ticket ", s.ended+1, " to end"), func() bool { return s.run(s.ended + 1).Status.Ended() })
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
