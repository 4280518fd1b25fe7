package bolt

import (
	"encoding/binary"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"agentfleet/internal/store/engine"
)

var clockKey = []byte("clock")

// clock is the system clock under the rule of engine.Steady, even across a restart.
type clock struct {
	mu sync.Mutex
	// last is the latest time that now returned. It was returned at readAt, which carries a monotonic reading.
	last, readAt time.Time
}

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	system := time.Now()
	c.last, c.readAt = engine.Steady(c.last, system.Sub(c.readAt), system.Round(0)), system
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
