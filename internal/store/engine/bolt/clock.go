package bolt

import (
	"encoding/binary"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

var clockKey = []byte("clock")

// clock is the system clock, except that it never runs backwards, even across a restart. When the system clock is set
// back, this clock runs a little slower until the two agree. Stopping it instead would delay every lease and timer.
type clock struct {
	mu sync.Mutex
	// last is the latest time that now returned. It was returned at readAt, which carries a monotonic reading.
	last, readAt time.Time
}

// While the clock is ahead of the system clock, it loses one part in slowdown of the time that passes.
const slowdown = 16

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	system := time.Now()
	passed := system.Sub(c.readAt)
	c.last, c.readAt = c.last.Add(passed-passed/slowdown), system
	if wall := system.Round(0); wall.After(c.last) {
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
