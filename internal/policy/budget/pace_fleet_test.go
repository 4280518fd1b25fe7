package budget_test

import (
	"math/rand/v2"
	"slices"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
)

// The sizes of a simulated call. Real usage varies by half either way.
const (
	meanPrompt, meanOutput = 1500, 500
	boundPerToken          = 5
	wakeGap, idleWakeGap   = 25 * time.Millisecond, 175 * time.Millisecond
)

// trial is a batch of one-call tickets, paced as the store paces them, in virtual time.
type trial struct {
	limits   protocol.RateLimits
	provider provider
	// permitted is the calls a second that the provider would take for good.
	permitted            float64
	tickets, concurrency int
	latency              time.Duration
	outputLimit          int64
	random               *rand.Rand
	now, first, last     time.Time
	events               []event

	traffic           budget.Traffic
	history           budget.History
	counted           []*use
	waiting           int
	started, finished int
	refused           int
}

type event struct {
	at  time.Time
	act func()
}

// use is tokens or requests, counted at a time.
type use struct {
	at     time.Time
	amount int64
}

func (t *trial) after(delay time.Duration, act func()) {
	at := t.now.Add(delay)
	place, _ := slices.BinarySearchFunc(t.events, at, func(e event, at time.Time) int { return e.at.Compare(at) })
	t.events = slices.Insert(t.events, place, event{at, act})
}

// hop is the time that a message or a request takes.
func (t *trial) hop() time.Duration { return time.Duration(t.around(int64(15 * time.Millisecond))) }

func (t *trial) around(mean int64) int64 { return mean/2 + t.random.Int64N(mean+1) }

// run returns the share of the permitted rate that was reached, and the share of all calls that were refused.
func (t *trial) run(seed uint64) (share, refused float64) {
	t.random = rand.New(rand.NewPCG(seed, 7))
	t.now = time.Unix(1_800_000_000, t.random.Int64N(int64(time.Minute)))
	for range t.concurrency {
		t.startTicket()
	}
	t.wake()
	for t.finished < t.tickets {
		next := t.events[0]
		t.now, t.events = next.at, t.events[1:]
		next.act()
	}
	return float64(t.tickets-1) / t.last.Sub(t.first).Seconds() / t.permitted, float64(t.refused) / float64(t.tickets+t.refused)
}

func (t *trial) startTicket() {
	if t.started < t.tickets {
		t.started++
		t.after(t.hop(), func() { t.reserve(false) })
	}
}

func (t *trial) read() budget.Traffic {
	for len(t.counted) > 0 && t.now.Sub(t.counted[0].at) > 61*time.Second {
		t.traffic.Tokens -= t.counted[0].amount
		t.counted = t.counted[1:]
	}
	return t.traffic.At(t.now)
}

func (t *trial) wake() {
	tokens := t.history.ExpectedTokens(t.limits, meanPrompt*boundPerToken, t.outputLimit)
	for traffic := t.read(); t.waiting > 0; t.waiting-- {
		var fits bool
		if traffic, fits = traffic.Admit(t.limits, tokens, t.now); !fits {
			break
		}
		t.after(t.hop(), func() { t.reserve(true) })
	}
	// Passes that could wake nobody are left out, which is most of them.
	idle := max(t.traffic.BlockedUntil.Sub(t.now), t.traffic.Next.Sub(t.now)-budget.PaceSlack)
	if t.waiting == 0 || t.limits.TokensPerMinute > 0 && t.traffic.Tokens+tokens > t.limits.TokensPerMinute {
		idle = idleWakeGap
	}
	t.after(wakeGap+max(idle, 0).Truncate(wakeGap), t.wake)
}

func (t *trial) reserve(woken bool) {
	usage := protocol.Usage{Input: t.around(meanPrompt), Output: t.around(meanOutput)}
	counted := &use{t.now, t.history.ExpectedTokens(t.limits, usage.Input*boundPerToken, t.outputLimit)}
	before := t.read()
	traffic, fits := before.Admit(t.limits, counted.amount, t.now)
	if !fits || t.waiting > 0 && !woken && !before.Free(t.limits, t.now) {
		t.waiting++
		return
	}
	t.traffic, t.counted = traffic, append(t.counted, counted)
	t.after(t.hop(), func() { t.arrive(usage, counted, before.Misses()) })
}

func (t *trial) arrive(usage protocol.Usage, counted *use, misses int) {
	land := func(tokens int64) {
		t.traffic.InFlight--
		t.traffic.Tokens += tokens - counted.amount
		counted.amount = tokens
	}
	done, retryAfter := t.provider.call(t.now, usage, t.outputLimit)
	if done == nil {
		t.refused++
		t.after(t.hop(), func() {
			land(0)
			t.traffic.Accepted--
			if until := t.now.Add(budget.Block(retryAfter, misses)); until.After(t.traffic.BlockedUntil) {
				t.traffic.BlockedUntil = until
			}
			t.waiting++
		})
		return
	}
	if t.last = t.now; t.first.IsZero() {
		t.first = t.now
	}
	t.after(time.Duration(t.around(int64(t.latency))), func() {
		done()
		land(budget.CountedTokens(t.limits, usage, t.outputLimit))
		t.history.Calls++
		t.history.Prompt += usage.Input
		t.history.InputBound += usage.Input * boundPerToken
		t.history.Output += usage.Output
		t.finished++
		t.startTicket()
	})
}
