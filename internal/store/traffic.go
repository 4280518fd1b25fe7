package store

import (
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// A model's tokens are counted in buckets of time. One more bucket than fills a minute is summed, so
// the sum covers any minute that a provider may look at.
const (
	bucketSeconds = 2
	liveBuckets   = 60/bucketSeconds + 1
)

// storedTraffic is a model's traffic as it was read.
type storedTraffic struct {
	key string
	// current differs from stored when a new period has begun.
	stored, current budget.Traffic
	periodText      string
	staleBuckets    []string
}

func bucketAt(now time.Time) int64   { return now.Unix() / bucketSeconds }
func bucketName(bucket int64) string { return bucketField + strconv.FormatInt(bucket, 10) }

func decodeTraffic(endpoint string, f *fields, now time.Time) storedTraffic {
	t := storedTraffic{key: trafficKey(endpoint), periodText: f.text(periodField), stored: budget.Traffic{
		InFlight: f.int(inFlightField), Next: f.time(nextField), BlockedUntil: f.time(blockedField),
		Accepted: f.int(acceptedField), Period: decode[budget.Period](f, periodField),
	}}
	for name := range f.values {
		number, isBucket := strings.CutPrefix(name, bucketField)
		switch bucket, _ := strconv.ParseInt(number, 10, 64); {
		case !isBucket:
		case bucket > bucketAt(now)-liveBuckets:
			t.stored.Tokens += f.int(name)
		default:
			t.staleBuckets = append(t.staleBuckets, name)
		}
	}
	t.current = t.stored.At(now)
	return t
}

// admit counts a call that budget.Traffic.Admit let through, under guards that repeat its checks. It
// returns the tokens that it counted, and where.
func (c *change) admit(t storedTraffic, limits protocol.RateLimits, tokens int64) (counted, bucket int64) {
	atMost := func(limit int64, names ...string) { c.guard(engine.SumAtMost{Key: t.key, Fields: names, Limit: limit}) }
	atMost(c.now.UnixMicro(), blockedField)
	if t.current.Period != t.stored.Period {
		c.expect(t.key, periodField, t.periodText)
		c.set(t.key, periodField, encode(c, t.current.Period))
	}
	c.count(t.key, acceptedField, t.current.Accepted-t.stored.Accepted+1)

	if concurrency := t.current.Concurrency(limits, c.now); concurrency > 0 {
		atMost(concurrency-1, inFlightField)
	}
	c.count(t.key, inFlightField, 1)

	c.write(engine.Raise{Key: t.key, Field: nextField, To: c.now.UnixMicro()})
	if spacing := t.current.Spacing(limits, c.now); spacing > 0 {
		atMost(c.now.Add(budget.PaceSlack).UnixMicro(), nextField)
		c.count(t.key, nextField, spacing.Microseconds())
	}

	c.unset(t.key, t.staleBuckets...)
	if limits.TokensPerMinute == 0 {
		return 0, 0
	}
	bucket = bucketAt(c.now)
	// The next bucket is summed too, since it may begin before this change is applied.
	var live []string
	for b := bucket - liveBuckets + 1; b <= bucket+1; b++ {
		live = append(live, bucketName(b))
	}
	atMost(budget.TokenRoom(limits, tokens), live...)
	c.count(t.key, bucketName(bucket), tokens)
	return tokens, bucket
}

// land ends a call's flight, and corrects its tokens where the real count is known.
func (c *change) land(hold Hold, call protocol.Call) {
	c.count(trafficKey(hold.endpoint()), inFlightField, -1)
	if hold.Tokens > 0 && !call.Estimated {
		c.count(trafficKey(hold.endpoint()), bucketName(hold.Bucket), budget.CountedTokens(hold.Limits, call.Usage, call.OutputLimit)-hold.Tokens)
	}
}
