package store

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// change is a transaction in the making.
type change struct {
	engine.Txn
	// now is the store's time at the reading that the change is based on.
	now time.Time
	// signals are to be published once the change is committed.
	signals []protocol.Signal
	news    *protocol.BatchEvent
	moved   []string
	err     error
}

func newChange(now time.Time) *change {
	// There is room for the usual change to a job.
	return &change{Txn: engine.Txn{ID: rand.Text(), Guards: make([]engine.Guard, 0, 4), Writes: make([]engine.Write, 0, 32)}, now: now.UTC()}
}

func (c *change) guard(guards ...engine.Guard) { c.Guards = append(c.Guards, guards...) }
func (c *change) write(writes ...engine.Write) { c.Writes = append(c.Writes, writes...) }

// expect guards on a field being as it was read, where empty stands for absent.
func (c *change) expect(key, field, value string) {
	if value == "" {
		c.guard(engine.Absent{Key: key, Field: field})
	} else {
		c.guard(engine.Equal{Key: key, Field: field, Value: value})
	}
}

// revise guards on a run's or batch's revision, and moves it on.
func (c *change) revise(id, revision string) {
	c.expect(workKey(id), revisionField, revision)
	last, _ := strconv.ParseInt(revision, 10, 64)
	c.setInt(workKey(id), revisionField, last+1)
}

func (c *change) set(key, field, value string) {
	c.write(engine.Set{Key: key, Field: field, Value: value})
}

func (c *change) setInt(key, field string, value int64) {
	c.set(key, field, strconv.FormatInt(value, 10))
}

func (c *change) unset(key string, names ...string) {
	for _, name := range names {
		c.write(engine.Unset{Key: key, Field: name})
	}
}

func (c *change) count(key, field string, by int64) {
	if by != 0 {
		c.write(engine.Increment{Key: key, Field: field, By: by})
	}
}

func (c *change) index(key, member string, at time.Time) {
	c.write(engine.Add{Key: key, Member: member, Score: at.UnixMicro()})
}

func (c *change) remove(key, member string) { c.write(engine.Remove{Key: key, Member: member}) }

// encode gives a record as JSON. A failure is kept for commit to return.
func encode[Record any](c *change, record Record) string {
	data, err := json.Marshal(record)
	c.err = errors.Join(c.err, err)
	return string(data)
}

// clock tells the store's time between readings, by adding the time that has passed here.
type clock struct{ store, local time.Time }

func clockAt(storeTime time.Time) clock { return clock{store: storeTime.UTC(), local: time.Now()} }

func (c clock) now() time.Time { return c.store.Add(time.Since(c.local)) }
