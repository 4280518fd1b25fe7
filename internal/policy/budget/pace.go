package budget

import (
	"math"
	"time"

	"agentfleet/protocol"
)

const (
	// PaceSlack is how early a call may go. It absorbs the delay between waking a step and its call.
	PaceSlack = 50 * time.Millisecond
	// limitShare leaves room for PaceSlack within one second, the shortest span over which providers count.
	limitShare = 0.95
	// idleAfter is the quiet time after which what was learned about a model is dropped.
	idleAfter = 5 * time.Second
	// longestPeriod keeps the measured rate recent.
	longestPeriod = time.Minute
	// rampCeiling is the growth at which a ramp ends, since the refusals are clearly over.
	rampCeiling = 64
	// After mostRamps the count starts again with a steep ramp. An overloaded provider refuses some
	// calls at any rate, and gentle ramps alone would then slow the fleet to a halt.
	firstGentleRamp, mostRamps = 3, 8
	// An opening period allows openingCalls in flight at its start, and about 1,000 after openingTime.
	openingCalls, openingTime = 4, 5 * time.Second
	// LongestBlock bounds the wait for one Retry-After. Asking again too early costs only a refusal.
	LongestBlock = time.Minute
	// longestGuess bounds the wait after a refusal that has no Retry-After.
	longestGuess = 30 * time.Second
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

// Period is a stretch of time over which accepted calls are counted. A period that follows a refusal
// is a ramp: its rate starts a little under the rate that the provider last sustained, and speeds up.
type Period struct {
	Since time.Time `json:"since"`
	// Opening marks the period after a quiet time. Its calls go out over a few seconds and not in one
	// burst, so that the first refusal comes back before the rest are sent.
	Opening bool `json:"opening,omitempty"`
	// A ramp's rate is based on Recent, the period that ended in the refusal, and on Lasting, the last few minutes.
	Recent  Sample `json:"recent,omitzero"`
	Lasting Sample `json:"lasting,omitzero"`
	// Ramps counts the ramps in a row, and Misses the latest of them in which no call was accepted.
	Ramps  int `json:"ramps,omitempty"`
	Misses int `json:"misses,omitempty"`
}

// Sample is the calls that a provider accepted over some time. The time includes waits, so a burst
// that is followed by a long Retry-After gives a low rate.
type Sample struct {
	Calls   float64 `json:"calls"`
	Seconds float64 `json:"seconds"`
}

// plus adds a later sample. The sum is scaled down to three minutes, so that an old limit is soon forgotten.
func (t Sample) plus(later Sample) Sample {
	const memory = 180
	seconds := t.Seconds + later.Seconds
	kept := min(memory/seconds, 1)
	return Sample{Calls: kept * (t.Calls + later.Calls), Seconds: kept * seconds}
}

// At returns the traffic at a time, in a new period if the last one is over.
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
		return begin(Period{Since: now, Opening: true}, 0)
	case t.BlockedUntil.After(t.Period.Since):
		return begin(t.nextRamp(now), 0)
	case t.Period.Ramps > 0 && t.growth(now) > rampCeiling:
		return begin(Period{Since: now, Lasting: t.Period.Lasting.plus(t.sample(now))}, 0)
	case t.Period.Ramps == 0 && age > longestPeriod:
		// Half is carried over, so that a refusal just after the change still has a rate to start from.
		return begin(Period{Since: now.Add(-age / 2)}, t.Accepted/2)
	}
	return t
}

func (t Traffic) sample(end time.Time) Sample {
	return Sample{Calls: float64(max(t.Accepted, 0)), Seconds: end.Sub(t.Period.Since).Seconds()}
}

func (t Traffic) nextRamp(now time.Time) Period {
	last, ended := t.Period, t.sample(t.BlockedUntil)
	next := Period{Since: now, Recent: ended, Lasting: last.Lasting.plus(ended), Ramps: last.Ramps%mostRamps + 1}
	if t.Accepted > 0 {
		return next
	}
	// A ramp in which nothing was accepted counts as part of the wait before it.
	next.Recent, next.Ramps, next.Misses = last.Recent.plus(ended), max(last.Ramps, 1), last.Misses+1
	if next.Lasting.Calls > 0 {
		// A provider that took calls and then went on refusing has a limit, not a brief fault.
		next.Ramps = max(next.Ramps, firstGentleRamp)
	}
	return next
}

// startRate is where a ramp starts, in calls a second.
func (p Period) startRate() float64 {
	const caution, firstRampFloor = 0.9, 2
	rate := max(p.Recent.Calls, 1) / p.Recent.Seconds
	// A short sample may be too low by chance. Half of the longer average is safe, since a full token bucket
	// allows at most twice its rate in the first minute.
	rate = caution * max(rate, p.Lasting.Calls/max(p.Lasting.Seconds, time.Minute.Seconds())/2)
	if p.Ramps == 1 {
		return max(rate, firstRampFloor)
	}
	return rate
}

// growth is how much faster than its start a ramp now runs. A first refusal may be a brief fault, so the
// first ramp is steep and later ones are gentle. Growing by the call bounds the share of calls that
// are refused; growing by the second bounds the share of time spent waiting.
func (t Traffic) growth(now time.Time) float64 {
	perCall, perSecond := 1.015, 1.05
	switch {
	case t.Period.Ramps == 1:
		perCall, perSecond = 1.15, 2
	case t.Period.Ramps < firstGentleRamp:
		perCall, perSecond = 1.03, 1.2
	}
	byCalls := math.Pow(perCall, float64(max(t.Accepted, 0)))
	age := now.Sub(t.Period.Since)
	// A ramp that began far too low has few calls to grow by, so it doubles each minute at least.
	return max(min(byCalls, math.Pow(perSecond, age.Seconds())), math.Exp2(age.Minutes()))
}

// Spacing is the time to leave between calls; zero means that they need none.
func (t Traffic) Spacing(limits protocol.RateLimits, now time.Time) time.Duration {
	var seconds float64
	if limits.RequestsPerMinute > 0 {
		seconds = 60 / (float64(limits.RequestsPerMinute) * limitShare)
	}
	if t.Period.Ramps > 0 {
		seconds = max(seconds, min(1/(t.Period.startRate()*t.growth(now)), longestPeriod.Seconds()))
	}
	return time.Duration(seconds * float64(time.Second))
}

// Concurrency is the most calls that may be in flight; zero means any number.
func (t Traffic) Concurrency(limits protocol.RateLimits, now time.Time) int64 {
	age := now.Sub(t.Period.Since)
	if limits.Concurrency > 0 || limits.RequestsPerMinute > 0 || !t.Period.Opening || age > openingTime {
		return limits.Concurrency
	}
	const firstSecond = 32
	return openingCalls + int64(firstSecond*(math.Exp2(max(age.Seconds(), 0))-1))
}

// Free reports whether no limit applies to calls, so that no call has to wait for another.
func (t Traffic) Free(limits protocol.RateLimits, now time.Time) bool {
	return limits.TokensPerMinute == 0 && t.Spacing(limits, now) == 0 && t.Concurrency(limits, now) == 0
}

// Admit returns the traffic with one more call of so many tokens, or false if that has to wait.
func (t Traffic) Admit(limits protocol.RateLimits, tokens int64, now time.Time) (Traffic, bool) {
	spacing, concurrency := t.Spacing(limits, now), t.Concurrency(limits, now)
	switch {
	case now.Before(t.BlockedUntil),
		concurrency > 0 && t.InFlight >= concurrency,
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

// TokenRoom is the most tokens that the last minute may have counted, if a call of so many tokens is to be
// admitted. A call larger than the whole limit is sent alone, and the provider decides.
func TokenRoom(limits protocol.RateLimits, tokens int64) int64 {
	return max(limits.TokensPerMinute-tokens, 0)
}

// Misses counts the waits in a row after which no call has been accepted yet.
func (t Traffic) Misses() int {
	if t.Accepted > 0 || t.Period.Ramps == 0 {
		return 0
	}
	return t.Period.Misses + 1
}

// Block is how long to stop calling a model after a refusal: what the provider asked for, or a second.
// It grows with the Misses before the refused call, since waiting that long has not helped.
func Block(retryAfter time.Duration, misses int) time.Duration {
	const step = 3.5
	if retryAfter > 0 && misses == 0 {
		return min(retryAfter, LongestBlock)
	}
	guess := min(math.Pow(step, float64(misses)), longestGuess.Seconds())
	return max(min(retryAfter, LongestBlock), time.Duration(guess*float64(time.Second)))
}
