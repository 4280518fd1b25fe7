package store

import (
	"time"

	"agentfleet/internal/store/txn"
)

const (
	// cacheLife is the shortest time for which a vendor keeps a prompt that is not read.
	cacheLife = 5 * time.Minute
	// cacheFillTime bounds the wait for a prompt to be cached, which happens as soon as the model begins its reply.
	cacheFillTime = 3 * time.Second
	cacheFillPoll = 100 * time.Millisecond
)

// promptCache is what a batch knows of one step's system prompt in the provider's cache. Calls that start together
// would each pay to write the prompt, so one goes first.
type promptCache struct {
	// filling is when that call started, and answered is when the step's latest answered call did.
	filling, answered time.Time
	field, stored     string
}

func (l *Lease) promptCacheFields() (filling, answered string) {
	return evidenceField(cacheFillingField, l.Task.Step, l.Task.Agent), evidenceField(answeredField, l.Task.Step, l.Task.Agent)
}

func (l *Lease) decodePromptCache(work *txn.Fields) promptCache {
	filling, answered := l.promptCacheFields()
	return promptCache{filling: work.Time(filling), answered: work.Time(answered), field: filling, stored: work.Text(filling)}
}

func (p promptCache) beingFilled(now time.Time) bool {
	return p.answered.Before(p.filling) && !txn.Reached(p.filling.Add(cacheFillTime), now)
}

// fillIfCold makes the call that a change reserves the one that goes first, if the cache cannot have the prompt.
func (p promptCache) fillIfCold(c *change, work string) {
	if min(c.Now.Sub(p.filling), c.Now.Sub(p.answered)) > cacheLife {
		c.Expect(workKey(work), p.field, p.stored)
		c.SetTime(workKey(work), p.field, c.Now)
	}
}
