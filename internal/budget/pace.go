package budget

import (
	"math"
	"time"

	"agentfleet/protocol"
)

const (
	// PaceSlack is how early a call may go. It absorbs the delay between waking a step and its call.
	PaceSlack = 100 * time.Millisecond
	// limitShare keeps calls under a configured limit in spite of PaceSlack and network jitter.
	limitShare = 0.975
	// idleAfter is the quiet time after which what was learned about a model is dropped.
	idleAfter = 5 * time.Second
	// longestPeriod keeps the measured rate recent.
	longestPeriod = time.Minute
	// rampCeiling is the growth at which a ramp has shown that the refusals are over.
	rampCeiling = 64
	// LongestBlock bounds how far one Retry-After is believed.
	LongestBlock = time.Hour
)

// Traffic is the fleet-wide state of one model.
type Traffic struct {
	InFlight int64
	// Tokens were counted in the last minute.
	Tokens int64
	// Next is when the next call is due, if calls are to be evenly spaced.
	Next time.Time
	// BlockedUntil is the latest Retry-After.
	BlockedUntil time.Time
	// Accepted counts the calls of the current Period that the provider did not refuse.
	Accepted int64
	Period   Period
}

// Period is a stretch of time over which accepted calls are counted. One that follows a refusal is a
// ramp: it starts a little under the rate that the provider last sustained, and speeds up.
type Period struct {
	Since time.Time `json:"since"`
	// Rate is where a ramp starts, in calls a second. It is zero when calls are not held back.
	Rate float64 `json:"rate,omitempty"`
	// Ramps counts the ramps in a row.
	Ramps int `json:"ramps,omitempty"`
}

// At returns the traffic as it stands at now, in a new period if the last one is over.
func (t Traffic) At(now time.Time) Traffic {
	begin := func(period Period, accepted int64) Traffic {
		t.Period, t.Accepted = period, accepted
		return t
	}
	age := now.Sub(t.Period.Since)
	switch {
	case now.Before(t.BlockedUntil):
		return t
	case t.InFlight == 0 && now.Sub(t.Next) > idleAfter && now.Sub(t.BlockedUntil) > idleAfter:
		return begin(Period{Since: now}, 0)
	case t.BlockedUntil.After(t.Period.Since):
		return begin(Period{Since: now, Rate: t.sustainedRate(), Ramps: t.Period.Ramps + 1}, 0)
	case t.Period.Rate > 0 && t.growth(now) > rampCeiling:
		return begin(Period{Since: now}, 0)
	case t.Period.Rate == 0 && age > longestPeriod:
		// Half is carried over, so that a refusal just after the change still has calls to go by.
		return begin(Period{Since: now.Add(-age / 2)}, t.Accepted/2)
	}
	return t
}

// sustainedRate counts the wait as part of the period: a burst that earns a long Retry-After was no
// faster than its average.
func (t Traffic) sustainedRate() float64 {
	const caution, firstRampFloor = 0.9, 2
	seconds := max(t.BlockedUntil.Sub(t.Period.Since).Seconds(), 1)
	rate := caution * float64(max(t.Accepted, 1)) / seconds
	if t.Period.Ramps == 0 {
		return max(rate, firstRampFloor)
	}
	return rate
}

// growth is how much faster than its start a ramp now runs. A first refusal may be a hiccup, so the
// first ramp is steep and later ones are gentle. Growing by the call bounds the share of calls that
// are refused; growing by the second bounds the share of time spent waiting.
func (t Traffic) growth(now time.Time) float64 {
	perCall, perSecond := 1.015, 1.07
	switch t.Period.Ramps {
	case 1:
		perCall, perSecond = 1.2, 3
	case 2:
		perCall, perSecond = 1.05, 1.3
	}
	byCalls := math.Pow(perCall, float64(max(t.Accepted, 0)))
	byTime := math.Pow(perSecond, now.Sub(t.Period.Since).Seconds())
	return min(byCalls, byTime)
}

// Spacing is the time to leave between calls; zero means that they need none.
func (t Traffic) Spacing(limits protocol.RateLimits, now time.Time) time.Duration {
	var seconds float64
	if limits.RequestsPerMinute > 0 {
		seconds = 60 / (float64(limits.RequestsPerMinute) * limitShare)
	}
	if t.Period.Rate > 0 {
		seconds = max(seconds, 1/(t.Period.Rate*t.growth(now)))
	}
	return time.Duration(seconds * float64(time.Second))
}

// Admit returns the traffic with one more call of so many tokens, or false if that has to wait.
func (t Traffic) Admit(limits protocol.RateLimits, tokens int64, now time.Time) (Traffic, bool) {
	spacing := t.Spacing(limits, now)
	switch {
	case now.Before(t.BlockedUntil),
		limits.Concurrency > 0 && t.InFlight >= limits.Concurrency,
		limits.TokensPerMinute > 0 && t.Tokens > TokenRoom(limits, tokens),
		spacing > 0 && t.Next.After(now.Add(PaceSlack)):
		return t, false
	}
	if t.Next.Before(now) {
		t.Next = now
	}
	t.Next = t.Next.Add(spacing)
	t.InFlight++
	t.Tokens += tokens
	t.Accepted++
	return t, true
}

// TokenRoom is the most that the last minute may already hold for a call of so many tokens to join
// it. A call larger than the whole limit goes alone, and the provider decides.
func TokenRoom(limits protocol.RateLimits, tokens int64) int64 {
	return max(limits.TokensPerMinute-tokens, 0)
}

// Block is how long to leave a model alone after a refusal. With no Retry-After it doubles with each
// refusal of the same step.
func Block(retryAfter time.Duration, earlierRefusals int) time.Duration {
	if retryAfter > 0 {
		return min(retryAfter, LongestBlock)
	}
	return time.Second << min(earlierRefusals, 5)
}
