package budget_test

import (
	"time"

	"agentfleet/protocol"
)

// enforcement is a way in which providers hold callers to a limit.
type enforcement string

const (
	slidingMinute enforcement = "sliding minute"
	fixedMinute   enforcement = "fixed minute"
	fixedSecond   enforcement = "fixed second"
	minuteBucket  enforcement = "bucket of a minute"
	secondBucket  enforcement = "bucket of a second"
	ceiling       enforcement = "concurrency ceiling"
	// overloaded refuses one call in every limit, however slowly they come.
	overloaded enforcement = "overloaded"
)

// counting is what a provider counts against its limit.
type counting string

const (
	requests   counting = "requests"
	usedTokens counting = "tokens used"
	// heldTokens counts the output limit until the reply, and askedTokens counts it for good.
	heldTokens  counting = "tokens held"
	askedTokens counting = "tokens asked for"
)

type provider struct {
	enforcement enforcement
	counting    counting
	// limit is for a minute, or else the ceiling.
	limit      int64
	retryAfter bool

	calls int64
	uses  []*use
	// level is the sum of uses, a bucket's debt, or the calls in flight.
	level   float64
	drained time.Time
}

// call returns what to do when the reply is sent, or nil and the Retry-After of a refusal.
func (p *provider) call(now time.Time, usage protocol.Usage, outputLimit int64) (done func(), retryAfter time.Duration) {
	before, after := int64(1), int64(1)
	switch p.counting {
	case requests:
	case usedTokens:
		before, after = usage.Total(), usage.Total()
	case heldTokens:
		before, after = usage.Input+outputLimit, usage.Total()
	case askedTokens:
		before, after = usage.Input+outputLimit, usage.Input+outputLimit
	}
	if wait := p.wait(now, float64(before)); wait > 0 {
		if p.retryAfter {
			retryAfter = (wait + time.Second - 1).Truncate(time.Second)
		}
		return nil, retryAfter
	}
	counted := &use{now, before}
	p.uses, p.level = append(p.uses, counted), p.level+float64(before)
	if p.enforcement == ceiling {
		after = 0
	}
	return func() {
		if counted.amount > 0 {
			p.level += float64(after - before)
			counted.amount = after
		}
	}, 0
}

func (p *provider) wait(now time.Time, amount float64) time.Duration {
	span, perSecond := time.Minute, float64(p.limit)/60
	if p.enforcement == fixedSecond || p.enforcement == secondBucket {
		span = time.Second
	}
	excess := func() float64 { return p.level + amount - float64(p.limit*int64(span/time.Second))/60 }
	switch p.enforcement {
	case overloaded:
		if p.calls++; p.calls%p.limit == 0 {
			return time.Second
		}
		return 0
	case ceiling:
		return time.Duration(min(excess(), 1)) * time.Second
	case minuteBucket, secondBucket:
		p.level, p.drained = max(p.level-now.Sub(p.drained).Seconds()*perSecond, 0), now
		return time.Duration(excess() / perSecond * float64(time.Second))
	case slidingMinute, fixedMinute, fixedSecond:
	}
	expiry := func(u *use) time.Time {
		if p.enforcement == slidingMinute {
			return u.at.Add(span)
		}
		return u.at.Truncate(span).Add(span)
	}
	for len(p.uses) > 0 && !expiry(p.uses[0]).After(now) {
		p.level -= float64(p.uses[0].amount)
		p.uses[0].amount, p.uses = 0, p.uses[1:]
	}
	var wait time.Duration
	for i, over := 0, excess(); over > 0; i++ {
		wait, over = expiry(p.uses[i]).Sub(now), over-float64(p.uses[i].amount)
	}
	return wait
}
