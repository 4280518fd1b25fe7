package bolt

import (
	"encoding/binary"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"agentfleet/internal/store/engine"
)

var clockKey = []byte("clock")

// clock is the system clock, except that it takes no small step back, even across a restart. It runs a little slower
// instead until the two agree, since a step would delay every lease and timer by its length.
type clock struct {
	mu sync.Mutex
	// last is the latest time that now returned. It was returned at readAt, which carries a monotonic reading.
	last, readAt time.Time
}

// While the clock is ahead of the system clock, it loses one part in slowdown of the time that passes.
const slowdown = 16

// longestLead is the lead at which the clock does step back. Every wait then ends more than engine.LongestWait ahead,
// which is how the store tells that it must not wait.
const longestLead = engine.LongestWait + time.Hour

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	system := time.Now()
	passed := system.Sub(c.readAt)
	c.last, c.readAt = c.last.Add(passed-passed/slowdown), system
	if wall := system.Round(0); wall.After(c.last) || c.last.Sub(wall) > longestLead {
		c.last = wall
	}
	return c.last
}

func (c *clock) save(meta *bbolt.Bucket) error {
	return meta.Put(clockKey, binary.BigEndian.AppendUint64(nil, uint64(c.now().UnixNano())))
}

func (c *clock) restore(meta *bbolt.Bucket) {
	if saved := meta.Get(clockKey); saved != nil {
		c.last, c.readAt = time.Unix(0, int64(binary.BigEndian.Uint64(saved))), time.Now()
	}
}
