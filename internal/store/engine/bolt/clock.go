package bolt

import (
	"encoding/binary"
	"sync"
	"time"

	"go.etcd.io/bbolt"
)

var clockKey = []byte("clock")

// clock is the system's clock, except that it never runs backwards, even across a restart. When the
// system's is set back, this one goes on a little slowly until the two meet. Standing still instead
// would stop every lease and timer for as long.
type clock struct {
	mu sync.Mutex
	// last is the latest time told. It was told at toldAt, which carries a monotonic reading.
	last, toldAt time.Time
}

// slowdown is the fraction of time, one part in this many, that the clock gives up while it is ahead.
const slowdown = 16

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	system := time.Now()
	passed := system.Sub(c.toldAt)
	c.last, c.toldAt = c.last.Add(passed-passed/slowdown), system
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
		c.last, c.toldAt = time.Unix(0, int64(binary.BigEndian.Uint64(saved))), time.Now()
	}
}
