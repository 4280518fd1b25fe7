package budget_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
)

// load is a provider's capacity, and a batch that wants more than that.
type load struct {
	perMinute   int64
	latency     time.Duration
	concurrency int
}

var (
	loads        = []load{{60, 5 * time.Second, 16}, {300, time.Second, 16}, {1200, 2 * time.Second, 96}}
	enforcements = []enforcement{slidingMinute, fixedMinute, fixedSecond, minuteBucket, secondBucket, ceiling}
	byTheMinute  = []enforcement{slidingMinute, fixedMinute, minuteBucket}
)

func requestTrial(how enforcement, l load) (t trial, limits protocol.RateLimits) {
	t = trial{concurrency: l.concurrency, latency: l.latency, permitted: float64(l.perMinute) / 60}
	t.provider = provider{enforcement: how, counting: requests, limit: l.perMinute}
	if how != ceiling {
		return t, protocol.RateLimits{RequestsPerMinute: l.perMinute}
	}
	t.provider.limit = int64(t.permitted * l.latency.Seconds())
	return t, protocol.RateLimits{Concurrency: t.provider.limit}
}

func tokenTrial(how enforcement, what counting, outputLimit int64) (t trial, limits protocol.RateLimits) {
	limits = protocol.RateLimits{TokensPerMinute: 300_000, CountsOutputLimit: what != usedTokens}
	perCall := int64(meanPrompt + meanOutput)
	if limits.CountsOutputLimit {
		perCall = meanPrompt + outputLimit
	}
	return trial{
		concurrency: 16, latency: 3 * time.Second, outputLimit: outputLimit, permitted: float64(limits.TokensPerMinute/perCall) / 60,
		provider: provider{enforcement: how, counting: what, limit: limits.TokensPerMinute},
	}, limits
}

// expect tries short and long batches, with Retry-After and without, and judges the worst of them.
func expect(t *testing.T, name string, base trial, leastShare, mostRefused float64) {
	t.Helper()
	share, refused := math.Inf(1), 0.0
	for _, tickets := range []int{100, 1000} {
		for seed, retryAfter := range []bool{true, false} {
			run := base
			run.tickets, run.provider.retryAfter = tickets, retryAfter
			reached, turnedAway := run.run(uint64(seed))
			share, refused = min(share, reached), max(refused, turnedAway)
		}
	}
	t.Logf("%-50s %3.0f%% of the permitted rate, %4.1f%% refused", name, 100*share, 100*refused)
	if share < leastShare || refused >= mostRefused {
		t.Errorf("%s: want %.0f%% of the rate or more, and under %.0f%% refused", name, 100*leastShare, 100*mostRefused)
	}
}

func TestConfiguredLimitsAreReachedAndKept(t *testing.T) {
	t.Parallel()
	for _, how := range enforcements {
		for _, l := range loads {
			run, limits := requestTrial(how, l)
			run.limits = limits
			expect(t, fmt.Sprintf("%s, %d a minute", how, l.perMinute), run, 0.9, 0.01)
		}
	}
	for _, how := range byTheMinute {
		for _, what := range []counting{usedTokens, heldTokens, askedTokens} {
			run, limits := tokenTrial(how, what, 8192)
			run.limits = limits
			expect(t, fmt.Sprintf("%s, %s", how, what), run, 0.9, 0.01)
		}
	}
}

func TestUnknownLimitsAreFoundWithFewRefusals(t *testing.T) {
	t.Parallel()
	for _, how := range enforcements {
		for _, l := range loads {
			run, _ := requestTrial(how, l)
			expect(t, fmt.Sprintf("%s, %d a minute", how, l.perMinute), run, 0.5, 0.1)
		}
	}
	for _, how := range byTheMinute {
		for _, what := range []counting{usedTokens, heldTokens, askedTokens} {
			run, _ := tokenTrial(how, what, 8192)
			expect(t, fmt.Sprintf("%s, %s", how, what), run, 0.5, 0.1)
		}
	}
}

func TestAProviderThatCountsMoreThanConfiguredIsFollowed(t *testing.T) {
	t.Parallel()
	for _, how := range byTheMinute {
		run, limits := tokenTrial(how, askedTokens, 8192)
		run.limits.TokensPerMinute = limits.TokensPerMinute
		expect(t, string(how), run, 0.5, 0.1)
	}
}

func TestRefusalsAtAnyRateDoNotHaltTheFleet(t *testing.T) {
	t.Parallel()
	run := trial{
		concurrency: 16, latency: 5 * time.Second, permitted: 16.0 / 5,
		provider: provider{enforcement: overloaded, counting: requests, limit: 10},
	}
	expect(t, "one call in ten", run, 0.3, 0.11)
}

func TestBlock(t *testing.T) {
	for _, test := range []struct {
		retryAfter time.Duration
		misses     int
		want       time.Duration
	}{
		{2 * time.Second, 0, 2 * time.Second},
		{0, 0, time.Second},
		{0, 1, 3500 * time.Millisecond},
		{2 * time.Second, 1000, 30 * time.Second},
		{50 * time.Second, 3, 50 * time.Second},
		{1000 * time.Hour, 0, time.Minute},
	} {
		if got := budget.Block(test.retryAfter, test.misses); got != test.want {
			t.Errorf("Block(%s, %d) = %s, want %s", test.retryAfter, test.misses, got, test.want)
		}
	}
}

func TestACallLargerThanTheTokenLimitGoesAlone(t *testing.T) {
	limits, now := protocol.RateLimits{TokensPerMinute: 1000}, time.Now()
	traffic, first := budget.Traffic{}.At(now).Admit(limits, 5000, now)
	if _, second := traffic.Admit(limits, 1, now); !first || second {
		t.Errorf("admitted: the large call %t, the one after it %t", first, second)
	}
}
