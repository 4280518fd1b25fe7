package store

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// WriteRecord is what was done about a run's write. One that nobody has decided on has no record.
type WriteRecord struct {
	protocol.WriteState
	// Content identifies the draft that the record is about, since a retry may replace it.
	Content string `json:"content"`
	// Comment says what became of the comment, once that is settled and only labels can be left.
	Comment string `json:"comment,omitempty"`
	// Until is when a write that is still posting counts as unknown.
	Until time.Time `json:"until,omitzero"`
}

// Thread is shared by all runs of one pipeline on one ticket, which take turns at one comment.
type Thread struct {
	// Newest is the time of the latest scan that the comment speaks for.
	Newest time.Time `json:"newest,omitzero"`
	Intent Intent    `json:"intent,omitzero"`
}

// Intent is a request that may be on its way to the tracker.
type Intent struct {
	Run       string `json:"run"`
	Content   string `json:"content"`
	IsComment bool   `json:"is_comment,omitempty"`
	// Until is when it can no longer take effect.
	Until time.Time `json:"until"`
}

// Write returns the record of the run's write, if there is one.
func (r *Run) Write() WriteRecord { return decode[WriteRecord](r.stored, writeField) }

func (r *Run) hasDrafts() bool {
	for name := range r.stored.values {
		if strings.HasPrefix(name, draftField) {
			return true
		}
	}
	return false
}

// stage lists an answered run that may have something for its ticket.
func (c *change) stage(run protocol.Run, hasDrafts bool) {
	if !run.DryRun && (run.Comment || hasDrafts) {
		c.index(stagedKey, run.ID, c.now)
	}
}

// StagedRuns reads the runs among a page of those that were staged, oldest first, and gives the page's size.
func (s *Store) StagedRuns(ctx context.Context, page protocol.Page) (runs []*Run, listed int, err error) {
	ids, err := s.readRange(ctx, engine.Range{Key: stagedKey, Offset: page.Offset, Limit: page.Limit})
	if err == nil {
		runs, err = s.Runs(ctx, ids)
	}
	return runs, len(ids), err
}

// Unstage takes a run with nothing left to apply off the list, unless it has changed since it was read.
func (s *Store) Unstage(ctx context.Context, run *Run) error {
	c := newChange(run.Work.Now)
	c.expect(workKey(run.ID), revisionField, run.stored.text(revisionField))
	c.remove(stagedKey, run.ID)
	if err := s.commit(ctx, c); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// Posting is a run's write and its thread. Change the fields and then commit them: that ends in ErrConflict
// if anyone else has committed either since they were read.
type Posting struct {
	Record WriteRecord
	Thread Thread
	// ReadAt is the store's time at that reading.
	ReadAt time.Time

	store                  *Store
	run                    *Run
	thread                 string
	clock                  clock
	recordText, threadText string
}

// Posting reads the thread of a run's write.
func (s *Store) Posting(ctx context.Context, run *Run, thread string) (*Posting, error) {
	f, now, err := s.readHash(ctx, threadKey(thread))
	if err != nil {
		return nil, err
	}
	p := &Posting{
		Record: run.Write(), Thread: decode[Thread](f, bodyField), ReadAt: now, store: s, run: run, thread: thread,
		clock: clockAt(now), recordText: run.stored.text(writeField), threadText: f.text(revisionField),
	}
	return p, errors.Join(f.err, run.stored.err)
}

// Now is the store's time.
func (p *Posting) Now() time.Time { return p.clock.now() }

// Changed reports whether anyone else has committed the thread.
func (p *Posting) Changed(ctx context.Context) (bool, error) {
	f, _, err := p.store.readHash(ctx, threadKey(p.thread), revisionField)
	return f.text(revisionField) != p.threadText, err
}

// Decide commits what must hold only for the run as it was read: an intent, or a rejection. It notes the
// labels that are about to be added, by which a webhook knows them for ours.
func (p *Posting) Decide(ctx context.Context, labels ...string) error {
	c := newChange(p.Now())
	for _, label := range labels {
		c.mark(labelMark(p.run.Key, label), protocol.IdempotencyKeyLife)
	}
	c.expect(workKey(p.run.ID), revisionField, p.run.stored.text(revisionField))
	return p.commit(ctx, c)
}

// Observe commits an outcome, which stands even if the run was retried meanwhile.
func (p *Posting) Observe(ctx context.Context) error {
	c := newChange(p.Now())
	c.expect(workKey(p.run.ID), recordField, p.run.stored.text(recordField))
	return p.commit(ctx, c)
}

func (p *Posting) commit(ctx context.Context, c *change) error {
	p.Record.At = c.now.Truncate(time.Millisecond)
	record, token, key := encode(c, p.Record), rand.Text(), threadKey(p.thread)
	c.Replicated = true
	c.expect(workKey(p.run.ID), writeField, p.recordText)
	c.expect(key, revisionField, p.threadText)
	c.set(workKey(p.run.ID), writeField, record)
	c.set(key, revisionField, token)
	c.set(key, bodyField, encode(c, p.Thread))
	c.index(threadsKey, p.thread, c.now)
	if err := p.store.commit(ctx, c); err != nil {
		return err
	}
	p.recordText, p.threadText = record, token
	return nil
}

// expireThreads deletes threads that were last used before the cutoff, and whose intent has run out.
func (s *Store) expireThreads(ctx context.Context, cutoff time.Time, limit int) (found int, _ error) {
	reading, err := s.read(ctx, engine.Range{Key: threadsKey, Limit: limit})
	if err != nil {
		return 0, err
	}
	for _, member := range reading.Answers[0].Members {
		if member.Score >= cutoff.UnixMicro() {
			break
		}
		key := threadKey(member.Name)
		again, err := s.read(ctx, engine.Hash{Key: key}, engine.Score{Key: threadsKey, Member: member.Name})
		if err != nil {
			return found, err
		}
		c, f := newChange(again.Now), fieldsOf(again.Answers[0])
		if !slices.Contains(again.Answers[1].Members, member) || decode[Thread](f, bodyField).Intent.Until.After(c.now) {
			continue
		}
		c.expect(key, revisionField, f.text(revisionField))
		c.write(engine.Delete{Key: key})
		c.remove(threadsKey, member.Name)
		if err := s.commit(ctx, c); err != nil && !errors.Is(err, ErrConflict) {
			return found, err
		}
		found++
	}
	return found, nil
}
