// Package ratelimit stores the traffic to each model, so that all workers together keep to its rate limits.
package ratelimit

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Endpoint names a model at its address, so that one server's refusals and bills do not affect another server.
func Endpoint(model protocol.Model) string {
	return fmt.Sprintf("%s@%08x", model.Name(), crc32.ChecksumIEEE([]byte(model.Provider.BaseURL)))
}

// Key is the hash of an endpoint's budget.Traffic.
func Key(endpoint string) string { return "traffic:" + endpoint }

const (
	inFlightField = "in_flight"
	nextField     = "next"
	blockedField  = "blocked_until"
	acceptedField = "accepted"
	periodField   = "period"
	// bucketField is followed by a bucket's number.
	bucketField = "tokens:"
)

// A model's tokens are counted in buckets of time. The sum takes one bucket more than a minute has,
// so that it covers any minute that a provider may look at.
const (
	bucketSeconds = 2
	liveBuckets   = 60/bucketSeconds + 1
)

// farthestNext is far above the longest spacing of calls, so a time beyond it is from before the clock was set back.
// txn.Stranded would miss that time if the next call came a day later.
const farthestNext = 5 * time.Minute

// Traffic is a model's traffic as it was read.
type Traffic struct {
	key string
	// Current differs from stored when a new period has begun.
	Current, stored budget.Traffic
	periodText      string
	staleBuckets    []string
	// strandedText is set if the clock has been set back since the last call, and is that call's stored nextField.
	strandedText string
}

func bucketAt(now time.Time) int64   { return now.Unix() / bucketSeconds }
func bucketName(bucket int64) string { return bucketField + strconv.FormatInt(bucket, 10) }

// Decode reads the hash at an endpoint's Key.
func Decode(endpoint string, f *txn.Fields, now time.Time) Traffic {
	t := Traffic{key: Key(endpoint), periodText: f.Text(periodField), stored: budget.Traffic{
		InFlight: f.Int(inFlightField), Next: f.Time(nextField), BlockedUntil: f.Time(blockedField),
		Accepted: f.Int(acceptedField), Period: txn.Decode[budget.Period](f, periodField),
	}}
	if t.stored.Next.Sub(now) > farthestNext {
		t.strandedText, t.stored.Next, t.stored.BlockedUntil, t.stored.Period = f.Text(nextField), time.Time{}, time.Time{}, budget.Period{}
	}
	for name := range f.Values {
		number, isBucket := strings.CutPrefix(name, bucketField)
		switch bucket, _ := strconv.ParseInt(number, 10, 64); {
		case !isBucket:
		case bucket > bucketAt(now)-liveBuckets && bucket <= bucketAt(now.Add(farthestNext)):
			t.stored.Tokens += f.Int(name)
		default:
			t.staleBuckets = append(t.staleBuckets, name)
		}
	}
	t.Current = t.stored.At(now)
	return t
}

// Admit counts a call that budget.Traffic.Admit let through, under guards that repeat its checks. It
// returns the tokens that it counted, and their bucket.
func (t Traffic) Admit(c *txn.Change, limits protocol.RateLimits, tokens int64) (counted, bucket int64) {
	atMost := func(limit int64, names ...string) { c.Guard(engine.SumAtMost{Key: t.key, Fields: names, Limit: limit}) }
	if t.strandedText == "" {
		atMost(c.Now.UnixMicro(), blockedField)
	} else {
		c.Expect(t.key, nextField, t.strandedText)
		c.Unset(t.key, nextField, blockedField)
	}
	if t.Current.Period != t.stored.Period {
		c.Expect(t.key, periodField, t.periodText)
		txn.SetJSON(c, t.key, periodField, t.Current.Period)
	}
	c.Count(t.key, acceptedField, t.Current.Accepted-t.stored.Accepted+1)

	if concurrency := t.Current.Concurrency(limits, c.Now); concurrency > 0 {
		atMost(concurrency-1, inFlightField)
	}
	c.Count(t.key, inFlightField, 1)

	c.Write(engine.Raise{Key: t.key, Field: nextField, To: c.Now.UnixMicro()})
	if spacing := t.Current.Spacing(limits, c.Now); spacing > 0 && t.strandedText == "" {
		atMost(c.Now.Add(budget.PaceSlack).UnixMicro(), nextField)
		c.Count(t.key, nextField, spacing.Microseconds())
	}

	c.Unset(t.key, t.staleBuckets...)
	if limits.TokensPerMinute == 0 {
		return 0, 0
	}
	bucket = bucketAt(c.Now)
	// The next bucket is summed too, since it may begin before this change is applied.
	var live []string
	for b := bucket - liveBuckets + 1; b <= bucket+1; b++ {
		live = append(live, bucketName(b))
	}
	atMost(budget.TokenRoom(limits, tokens), live...)
	c.Count(t.key, bucketName(bucket), tokens)
	return tokens, bucket
}

// Release ends a call that was admitted. A correction adds to the tokens that were counted in its bucket.
func Release(c *txn.Change, endpoint string, bucket, correction int64) {
	c.Count(Key(endpoint), inFlightField, -1)
	c.Count(Key(endpoint), bucketName(bucket), correction)
}

// Refuse records that the provider throttled a call that was admitted.
func Refuse(c *txn.Change, endpoint string) { c.Count(Key(endpoint), acceptedField, -1) }

// Block keeps all calls away from an endpoint for some time.
func Block(c *txn.Change, endpoint string, length time.Duration) {
	c.Write(engine.Raise{Key: Key(endpoint), Field: blockedField, To: c.Now.Add(length).UnixMicro()})
}
