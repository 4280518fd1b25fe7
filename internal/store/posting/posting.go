// Package posting stores what was written to trackers and repositories, and what may be on its way there. Each request is recorded
// as an intent before it is sent, so no crash and no second user can make it twice.
package posting

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// threadsKey is a sorted set of the names of threads, by last use.
const threadsKey = "threads"

// threadKey is a hash of a Thread, and a random revision that changes with it.
func threadKey(name string) string { return "thread:" + name }

const (
	bodyField     = "body"
	revisionField = "revision"
)

// Record is what was done about a run's write. A write that nobody has decided on has no record.
type Record struct {
	protocol.WriteState
	// Content identifies the draft that the record is about, since a retry may replace the draft.
	Content string `json:"content"`
	// Comment says what became of the comment. Once it is set, only labels can be left to write.
	Comment string `json:"comment,omitempty"`
	// Until is when a write that is still posting counts as unknown.
	Until time.Time `json:"until,omitzero"`
}

// Thread stands for the one comment, or the one branch, that all of a team's runs of a pipeline on a ticket share. Only one
// run writes it at a time.
type Thread struct {
	// Newest is the time of the latest scan whose result the comment or the branch has.
	Newest time.Time `json:"newest,omitzero"`
	Intent Intent    `json:"intent,omitzero"`
	// Commits are those that the branch may be at from the thread's own pushes. Any other is a person's.
	Commits []string `json:"commits,omitempty"`
	// Tree is that of the latest push.
	Tree string `json:"tree,omitempty"`
}

// Intent is a request that may be on its way to the tracker.
type Intent struct {
	Run       string `json:"run"`
	Content   string `json:"content"`
	IsComment bool   `json:"is_comment,omitempty"`
	IsPush    bool   `json:"is_push,omitempty"`
	// Until is when the request can no longer take effect.
	Until time.Time `json:"until"`
}

// RecordOf returns the record of a run's write, if there is one.
func RecordOf(write store.Staged) Record {
	return txn.Decode[Record](write.Run.Stored, write.RecordField())
}

// Posting is a run's write and its thread. Change the fields and then commit them, with Decide or Observe. Both return
// txn.ErrConflict if anyone else has committed the record or the thread since they were read.
type Posting struct {
	Record Record
	Thread Thread
	// ReadAt is the store's time when the thread was read.
	ReadAt time.Time

	db                   *txn.DB
	write                store.Staged
	thread               string
	clock                txn.Clock
	recordText, revision string
}

// Read reads the thread of a run's write.
func Read(ctx context.Context, db *txn.DB, write store.Staged, thread string) (*Posting, error) {
	f, now, err := db.Hash(ctx, threadKey(thread))
	if err != nil {
		return nil, err
	}
	p := &Posting{
		Record: RecordOf(write), Thread: txn.Decode[Thread](f, bodyField), ReadAt: now, db: db, write: write, thread: thread,
		clock: txn.ClockAt(now), recordText: write.Run.Stored.Text(write.RecordField()), revision: f.Text(revisionField),
	}
	if p.Thread.Intent.Until = txn.Redate(p.Thread.Intent.Until, now); txn.Stranded(p.Thread.Newest, now) {
		// A scan that is dated far ahead must not keep the scans that follow it from commenting.
		p.Thread.Newest = time.Time{}
	}
	return p, errors.Join(f.Err, write.Run.Stored.Err)
}

// Now is the store's time.
func (p *Posting) Now() time.Time { return p.clock.Now() }

// Changed reports whether anyone else has committed the thread.
func (p *Posting) Changed(ctx context.Context) (bool, error) {
	f, _, err := p.db.Hash(ctx, threadKey(p.thread), revisionField)
	return f.Text(revisionField) != p.revision, err
}

// Decide commits an intent or a rejection, unless the run has changed since it was read. It also marks the labels
// that are about to be added, so that a webhook can recognise them as agentfleet's own.
func (p *Posting) Decide(ctx context.Context, labels ...string) error {
	c := txn.NewChange(p.Now())
	for _, label := range labels {
		idempotency.Mark(c, labelMark(p.write.Run.Key, label), protocol.IdempotencyKeyLife)
	}
	p.write.Run.ExpectUnchanged(c)
	if p.Record.Status.Open() {
		// A newer write may have replaced this one since it was read, and a write that is under way must stay in view.
		p.write.List(c, p.write.Run.State.EndedAt)
	}
	return p.commit(ctx, c)
}

// Observe commits an outcome, even if the run has been retried since it was read.
func (p *Posting) Observe(ctx context.Context) error {
	c := txn.NewChange(p.Now())
	p.write.Run.ExpectExists(c)
	return p.commit(ctx, c)
}

func (p *Posting) commit(ctx context.Context, c *txn.Change) error {
	p.Record.At = c.Now.Truncate(time.Millisecond)
	record, revision, key := txn.Encode(c, p.Record), rand.Text(), threadKey(p.thread)
	c.Replicated = true
	p.write.Run.ReplaceField(c, p.write.RecordField(), p.recordText, record)
	c.Expect(key, revisionField, p.revision)
	c.Set(key, revisionField, revision)
	txn.SetJSON(c, key, bodyField, p.Thread)
	c.Index(threadsKey, p.thread, c.Now)
	if err := p.db.Commit(ctx, c); err != nil {
		return err
	}
	p.recordText, p.revision = record, revision
	return nil
}

func labelMark(ticket, label string) string {
	return strings.ToLower("label\x00" + ticket + "\x00" + label)
}

// LabelledAt returns the time at which agentfleet last began to put a label on a ticket, or zero.
func LabelledAt(ctx context.Context, db *txn.DB, ticket, label string) (time.Time, error) {
	return idempotency.MarkedAt(ctx, db, labelMark(ticket, label))
}

// Expire deletes up to limit threads that were last used longer ago than retention, and returns how many. A thread
// stays while its intent can still take effect.
func Expire(ctx context.Context, db *txn.DB, retention time.Duration, limit int) (deleted int, _ error) {
	old, err := db.Older(ctx, threadsKey, retention, limit)
	for _, member := range old {
		key := threadKey(member.Name)
		f, now, err := db.Listed(ctx, threadsKey, member, engine.Hash{Key: key})
		if err == nil && !txn.Decode[Thread](f, bodyField).Intent.Until.After(now) {
			c := txn.NewChange(now)
			c.Expect(key, revisionField, f.Text(revisionField))
			c.Write(engine.Delete{Key: key})
			c.Remove(threadsKey, member.Name)
			deleted, err = deleted+1, db.Commit(ctx, c)
		}
		if txn.IgnoreConflict(err) != nil {
			return deleted, err
		}
	}
	return deleted, err
}
