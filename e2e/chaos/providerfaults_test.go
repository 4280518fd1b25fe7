package chaos_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/worker/model/modeltest"
)

// mostProbes is the breaker's limit for an outage whose calls are charged.
// For a permanent fault, the same limit leaves room for probes that fail in an earlier step.
const mostProbes = 6

// providerFaultRun is a faultRun in which the provider misbehaves, and one of three workers lacks the key.
type providerFaultRun struct {
	*faultRun

	mu sync.Mutex
	// override returns the faulty answer for a call, or nil to let the call succeed.
	override   func(modeltest.Request) *modeltest.Answer
	overridden int
	// refused holds the tickets that the provider always refuses, and absurd counts the replies with impossible usage.
	refused []int
	absurd  int
	// unanswered holds the ids of the requests that were billed and then failed.
	unanswered []string
}

var providerFaults = map[string]func(*providerFaultRun){
	"bills and answers 502": func(m *providerFaultRun) { m.waitOut(modeltest.Answer{BilledStatus: 502}) },
	"is overloaded":         func(m *providerFaultRun) { m.waitOut(modeltest.Answer{Fault: modeltest.Unavailable}) },
	"goes away": func(m *providerFaultRun) {
		back := m.Model.GoAway()
		m.awaitProbing()
		check(m.t, back())
	},
	"refuses every ticket": func(m *providerFaultRun) {
		m.overrideAll(modeltest.Answer{Fault: modeltest.BadRequest})
		if batch := m.AwaitBatch(m.batch); batch.Pause == nil || !strings.Contains(batch.Pause.Reason, "The request is malformed") {
			m.t.Fatalf("want a pause in the provider's words, got %+v and %+v", batch.Pause, batch.Counts)
		}
		m.endOverride(concurrency() + mostProbes)
		check(m.t, m.client.Resume(m.t.Context(), api.Batch, m.batch, protocol.ResumeRequest{}))
	},
	"refuses one ticket": func(m *providerFaultRun) {
		called, ticket := m.log.byTicket(), 1
		// Tickets that are already admitted may be about to make their first call.
		for ahead := 0; ahead <= concurrency(); ticket++ {
			if called[ticket+1] == nil {
				ahead++
			}
		}
		m.locked(func() { m.refused = append(m.refused, ticket) })
		rig.Eventually(m.t, "the refused ticket to end", func() bool { return m.run(ticket).Status.Ended() })
	},
	"reports nonsense usage": func(m *providerFaultRun) {
		usages := []protocol.Usage{{Input: 20_000, Output: 5}, {Input: 1 << 40, Output: 5}}
		m.locked(func() {
			m.absurd++
			m.override = func(request modeltest.Request) *modeltest.Answer {
				if len(usages) == 0 {
					return nil
				}
				answer := m.log.answer(request)
				answer.Claims, usages = &usages[0], usages[1:]
				return &answer
			}
		})
		rig.Eventually(m.t, "the replies to be sent", func() (sent bool) { m.locked(func() { sent = len(usages) == 0 }); return sent })
		m.endOverride(2)
	},
}

func TestFaultsOfTheProvider(t *testing.T) {
	t.Parallel()
	on, rounds := singleServers(t), sized(1, 5)
	m := &providerFaultRun{faultRun: &faultRun{
		servers: on, random: rand.New(rand.NewPCG(*seed, 1)), log: &callLog{longest: 4 * fastCall}, lease: 5 * time.Second, tickets: sized(90, 750),
	}}
	m.Fleet = cluster.Start(t, cluster.Options{
		Dispatchers: 2, Workers: 2, RedisURL: on.redisURL, NATSURL: on.nats.URL(), Lease: m.lease, Files: workspace,
		Env: []string{fmt.Sprint("AGENTFLEET_WORKER_SLOTS=", concurrency())}, Model: modeltest.Options{Script: m.answer},
	})
	keyless := m.AddWorker(modeltest.KeyEnv + "=")
	m.client, m.batch = m.Client(), m.SubmitBatch(chainBatch(concurrency()), cluster.Tickets(m.tickets))

	names := slices.Repeat(slices.Sorted(maps.Keys(providerFaults)), rounds)
	m.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		// Each fault starts once the batch has recovered from the previous fault.
		answered := len(m.log.all()) + 2*concurrency()
		rig.Eventually(t, "calls to be answered before the provider "+name, func() bool { return len(m.log.all()) >= answered })
		providerFaults[name](m)
	}
	m.log.setLongest(fastCall)
	m.audit(len(names))
	if said := keyless.Output(); !strings.Contains(said, "leaving a step to other workers") {
		t.Errorf("the worker without a key handed nothing on:\n%s", said)
	}
}

func (m *providerFaultRun) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *providerFaultRun) answer(request modeltest.Request) modeltest.Answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(m.refused, func(ticket int) bool { return strings.HasPrefix(request.Input(), fmt.Sprintf("T-%d ", ticket)) }) {
		return modeltest.Answer{Fault: modeltest.Forbidden}
	}
	if m.override != nil {
		if answer := m.override(request); answer != nil {
			if m.overridden++; answer.BilledStatus != 0 {
				m.unanswered = append(m.unanswered, fmt.Sprint("req_", request.Number))
			}
			return *answer
		}
	}
	return m.log.answer(request)
}

func (m *providerFaultRun) overrideAll(answer modeltest.Answer) {
	m.locked(func() { m.override = func(modeltest.Request) *modeltest.Answer { return &answer } })
}

// endOverride restores normal answers, and fails if the fault affected more than most calls.
func (m *providerFaultRun) endOverride(most int) {
	m.locked(func() {
		if m.overridden > most {
			m.t.Errorf("%d calls got a faulty answer, want at most %d", m.overridden, most)
		}
		m.override, m.overridden = nil, 0
	})
}

func (m *providerFaultRun) waitOut(answer modeltest.Answer) {
	m.overrideAll(answer)
	m.awaitProbing()
	m.endOverride(concurrency() + mostProbes)
}

// awaitProbing returns once the batch has stopped and says why. The long form lets the outage last a while more.
func (m *providerFaultRun) awaitProbing() {
	rig.Eventually(m.t, "the batch to wait for the provider", func() bool {
		batch, err := m.client.Batch(m.t.Context(), m.batch)
		return err == nil && strings.HasPrefix(batch.Waiting, "the provider to recover")
	})
	time.Sleep(sized(0, time.Duration(m.random.Int64N(int64(10*time.Second)))))
}

func (m *providerFaultRun) audit(faults int) {
	rig.Within(m.t, 10*time.Minute, "the batch to come to rest", func() bool {
		progress, err := m.client.Progress(m.t.Context(), api.Batch, m.batch)
		return err == nil && progress.AtRest()
	})
	batch := m.AwaitBatch(m.batch)
	completed := m.tickets - len(m.refused)
	wantEqual(m.t, "counts", batch.Counts, protocol.Counts{Total: m.tickets, Completed: completed, Failed: len(m.refused)})
	calls := m.log.byTicket()
	for ticket := 1; ticket <= m.tickets; ticket++ {
		if run := m.run(ticket); !slices.Contains(m.refused, ticket) {
			m.auditCommits(run, calls[ticket])
		} else if !strings.Contains(run.Error, "HTTP 403") {
			m.t.Errorf("the refused ticket %s ended with %q", run.Key, run.Error)
		}
	}
	m.auditLedger(batch, completed*len(steps)-m.absurd)
	m.auditUnanswered()
	m.auditLeftovers()
	if batch.Overrun == 0 || m.Model.Bill() > batch.MaxCost {
		m.t.Errorf("the overrun is %s, and the bill %s under a cap of %s", batch.Overrun, m.Model.Bill(), batch.MaxCost)
	}
	m.t.Logf("seed %d: %d of %d tickets completed and %d were refused, through %d faults of the provider\n%d calls for %d steps; ledger %s, bill %s",
		*seed, completed, m.tickets, len(m.refused), faults, len(m.Model.Requests()), completed*len(steps), batch.Cost, m.Model.Bill())
}

// auditUnanswered checks each call, since in a sum the estimates for other calls could hide a missing charge.
func (m *providerFaultRun) auditUnanswered() {
	ledger, err := m.client.Calls(m.t.Context(), protocol.SpendQuery{})
	check(m.t, err)
	for _, id := range m.unanswered {
		if !slices.ContainsFunc(ledger, func(line protocol.Call) bool { return line.RequestID == id && line.Cost > 0 }) {
			m.t.Errorf("%s was billed, and the ledger has no charge for it", id)
		}
	}
}
