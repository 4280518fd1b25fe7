package cost_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// BenchmarkCap prints how much of a cap is used.
func BenchmarkCap(b *testing.B) {
	f := spread(b, 3, "32", modeltest.Options{})
	round := 0
	use := func(options modeltest.Options) {
		round++
		f.switchProvider("model-"+strconv.Itoa(round), options)
	}
	report := func(calls string, limit protocol.Money) {
		b.Logf("%-36s cap %6s  %4d calls, %2d at once  bill %5.1f%% of the cap",
			calls, limit, len(f.Model.Requests()), f.Model.Peak(), 100*float64(f.Model.Bill())/float64(limit))
	}
	for b.Loop() {
		for _, limit := range []protocol.Money{40 * cent, 105 * cent} {
			use(slowed(uneven(nil), 3*time.Second))
			f.expectExact(f.awaitPause(f.submit("ask", 200, 96, limit), protocol.PauseCap).Summary)
			if report("half to all of the output limit", limit); f.Model.Bill() > limit || f.Model.Bill() < limit*95/100 {
				b.Error("want 95% to 100% of the cap used")
			}
		}
		for _, limit := range []protocol.Money{35 * cent, 100 * cent, 200 * cent, 1000 * cent} {
			use(usual())
			unused, worstCase := scanToTheCap(f, limit)
			if report("sprint-scan, worst case "+worstCase.String(), limit); unused < 0 || unused >= worstCase {
				b.Error("want less than one worst case unused")
			}
		}
		const limit = 30 * protocol.Dollar
		use(slowed(costly(nil), 3*time.Second))
		id := f.submit("ask", 400, 96, limit)
		for i, worker := range f.Workers {
			f.AwaitCalls(96 + 64*i)
			worker.Restart()
		}
		paused := f.awaitPause(id, protocol.PauseCap)
		if report("the whole limit, 3 workers killed", limit); f.Model.Bill() > paused.Cost || paused.Cost > limit {
			b.Errorf("want the ledger's %s between the bill and the cap", paused.Cost)
		}
	}
}

func slowed(options modeltest.Options, delay time.Duration) modeltest.Options {
	script := options.Script
	options.Script = func(request modeltest.Request) modeltest.Answer {
		answer := script(request)
		answer.Delay = delay
		return answer
	}
	return options
}

// trial is one batch against one limited provider.
type trial struct {
	provider string
	tickets  int
	// enforced is kept by a sliding minute, unless bySecond splits its requests into fixed seconds.
	enforced                     protocol.RateLimits
	bySecond, silent, configured bool

	server *modeltest.Server
	batch  string

	mu                   sync.Mutex
	first, last          time.Time
	inSecond, overSecond int64
}

const trialLatency, trialTokens = time.Second, 2000

func (r *trial) answer(request modeltest.Request) modeltest.Answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	if request.At.Unix() > r.last.Unix() {
		r.inSecond = 0
	}
	if r.inSecond++; r.bySecond && r.inSecond > r.enforced.RequestsPerMinute/60 {
		r.overSecond++
		if r.silent {
			return modeltest.Answer{Fault: modeltest.RateLimited}
		}
		return modeltest.Answer{Fault: modeltest.RateLimited, RetryAfter: time.Second}
	}
	if r.last = request.At; r.first.IsZero() {
		r.first = request.At
	}
	// The prompt is a few tokens, so nearly all are output, which varies by a quarter either way.
	return modeltest.Answer{Delay: trialLatency, Usage: protocol.Usage{Output: trialTokens*3/4 + int64(request.Number*371%(trialTokens/2))}}
}

func (r *trial) start(f fleet, id string) {
	options := modeltest.Options{MaxOutputTokens: 8192, Script: r.answer}
	if !r.bySecond {
		options.Limits = r.enforced
	}
	r.server = modeltest.New(f.t, options)
	var limits []string
	for key, limit := range map[string]int64{
		"requests_per_minute": r.enforced.RequestsPerMinute, "tokens_per_minute": r.enforced.TokensPerMinute, "concurrency": r.enforced.Concurrency,
	} {
		if r.configured && limit > 0 {
			limits = append(limits, fmt.Sprintf("%s: %d", key, limit))
		}
	}
	head, _, _ := strings.Cut(strings.ReplaceAll(r.server.ModelsYAML(), r.server.Model().ID, id), "limits:")
	f.Write("models.yaml", head+"limits: {"+strings.Join(limits, ", ")+"}\ndefault: test\n")
	r.batch = f.submit("ask", r.tickets, 16, 100*protocol.Dollar)
}

// outcome gives the share of the permitted rate reached from the first call to the last, and the share of calls refused.
func (r *trial) outcome() (reached, refused float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	permitted := float64(r.enforced.RequestsPerMinute)/60 + float64(r.enforced.TokensPerMinute)/60/trialTokens +
		float64(r.enforced.Concurrency)/trialLatency.Seconds()
	refusals := float64(r.overSecond) + float64(r.server.Refused())
	return float64(r.tickets-1) / r.last.Sub(r.first).Seconds() / permitted, refusals / (refusals + float64(r.tickets))
}

func BenchmarkConfiguredRate(b *testing.B) { measureRates(b, true) }
func BenchmarkUnknownRate(b *testing.B)    { measureRates(b, false) }

// measureRates logs the rate reached and the calls refused. Its batches run side by side, each on its own model.
func measureRates(b *testing.B, configured bool) {
	b.Helper()
	f := spread(b, 3, "64", modeltest.Options{})
	requests, tokens := protocol.RateLimits{RequestsPerMinute: 300}, protocol.RateLimits{TokensPerMinute: 300 * trialTokens}
	for b.Loop() {
		// 610 tickets reach just into a third minute, so that the first minute's burst cannot flatter the rate.
		trials := []*trial{
			{configured: configured, tickets: 610, enforced: requests, provider: "300 requests a sliding minute"},
			{configured: configured, tickets: 610, enforced: tokens, provider: "600,000 tokens a sliding minute"},
			{configured: configured, tickets: 500, enforced: requests, bySecond: true, provider: "5 requests a second"},
			{configured: configured, tickets: 100, enforced: requests, bySecond: true, silent: true, provider: "the same, no Retry-After"},
			{configured: configured, tickets: 200, enforced: protocol.RateLimits{Concurrency: 4}, provider: "4 calls at once"},
		}
		for i, r := range trials {
			r.start(f, "model-"+strconv.Itoa(i))
		}
		for _, r := range trials {
			rig.Within(b, 10*time.Minute, "the calls to be answered", func() bool { return r.answered() >= r.tickets })
		}
		for _, r := range trials {
			f.awaitCompleted(r.batch)
			reached, refused := r.outcome()
			b.Logf("%-32s configured: %-5t %4d tickets  %3.0f%% of the permitted rate  %3.1f%% refused",
				r.provider, r.configured, r.tickets, 100*reached, 100*refused)
			if refused >= 0.1 || r.configured && (reached < 0.9 || refused >= 0.01) {
				b.Error("want under 10% refused, and with limits configured 90% of the rate and under 1% refused")
			}
		}
	}
}

func (r *trial) answered() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.server.Requests()) - int(r.overSecond)
}
