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

// KeepBatchEvents says whether this process's changes that end or pause a batch also add an errand with the news.
// It is off until someone will be there to take them.
func (s *Store) KeepBatchEvents(keep bool) { s.keepsNews.Store(keep) }

// tell has commit add the news, if the store keeps any.
func (c *change) tell(batch string, status protocol.Status, pause *protocol.Pause) {
	// Work that only waits for its server goes on before anyone could be told.
	if protocol.IsBatch(batch) && (pause == nil || pause.Cause != protocol.PauseUnserved) {
		c.news = &protocol.BatchEvent{Batch: batch, Status: status, Pause: pause}
	}
}

// tellOfApprovals tells once of each time that a running batch has only approvals left. Whatever
// sets it going again moves its revision on.
func (c *change) tellOfApprovals(batch *Batch) {
	if batch.Work.Lifecycle == protocol.WorkRunning && batch.toldAt != batch.revision {
		c.expect(workKey(batch.ID), toldField, batch.toldAt)
		c.set(workKey(batch.ID), toldField, batch.revision)
		c.tell(batch.ID, protocol.Paused, nil)
	}
}

func (c *change) addErrand(errand protocol.OutboxTask) (id string) {
	errand.ID, errand.Since = strings.ToLower(rand.Text()), c.now
	c.set(errandKey(errand.ID), bodyField, encode(c, errand))
	c.index(errandsKey, errand.ID, c.now)
	return errand.ID
}

// Receipt stands for a delivery that must count only once.
type Receipt struct {
	Key string
	// Life is how long it is kept, and at least protocol.IdempotencyKeyLife. Zero keeps it for good, as in the retention setting.
	Life time.Duration
}

// mark notes the time under a key for its life, and no less than a claim's. A life of zero has no end.
func (c *change) mark(key string, life time.Duration) {
	c.set(markKey(key), bodyField, encode(c, c.now))
	if life > 0 {
		// It is listed as a claim made so late that it is freed when its life is over.
		c.index(claimsKey, markName(key), c.now.Add(max(life-protocol.IdempotencyKeyLife, 0)))
	}
}

// Received reports whether any of the receipts is known.
func (s *Store) Received(ctx context.Context, receipts []Receipt) (bool, error) {
	queries := make([]engine.Query, len(receipts))
	for i, receipt := range receipts {
		queries[i] = engine.Hash{Key: markKey(receipt.Key)}
	}
	reading, err := s.read(ctx, queries...)
	return slices.ContainsFunc(reading.Answers, func(mark engine.Answer) bool { return len(mark.Fields) > 0 }), err
}

// Receive adds errands together with their receipts. It adds nothing, and reports false, if any receipt is known.
func (s *Store) Receive(ctx context.Context, receipts []Receipt, errands ...protocol.OutboxTask) (fresh bool, _ error) {
	reading, err := s.read(ctx, engine.Size{Key: errandsKey})
	if err != nil {
		return false, err
	}
	c := newChange(reading.Now)
	c.NewWork, c.Replicated = true, true
	for _, receipt := range receipts {
		c.expect(markKey(receipt.Key), bodyField, "")
		c.mark(receipt.Key, receipt.Life)
	}
	for _, errand := range errands {
		c.addErrand(errand)
	}
	if err = s.commit(ctx, c); errors.Is(err, ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

// Errand is one that this process has taken. Its methods return ErrConflict once another has taken it over.
type Errand struct {
	protocol.OutboxTask

	store     *Store
	id, token string
	clock     clock
}

// TakeErrands takes up to limit errands that are due. Each is due again when its lease runs out.
func (s *Store) TakeErrands(ctx context.Context, limit int, lease time.Duration) (taken []*Errand, _ error) {
	reading, err := s.read(ctx, engine.Range{Key: errandsKey, Limit: limit})
	if err != nil {
		return nil, err
	}
	for _, member := range reading.Answers[0].Members {
		if member.Score > reading.Now.UnixMicro() {
			break
		}
		if errand, err := s.takeErrand(ctx, member, lease); err == nil {
			taken = append(taken, errand)
		} else if !errors.Is(err, ErrConflict) {
			return taken, err
		}
	}
	return taken, nil
}

func (s *Store) takeErrand(ctx context.Context, due engine.Member, lease time.Duration) (*Errand, error) {
	key := errandKey(due.Name)
	reading, err := s.read(ctx, engine.Hash{Key: key}, engine.Score{Key: errandsKey, Member: due.Name})
	if err != nil {
		return nil, err
	}
	if still := reading.Answers[1].Members; len(still) == 0 || still[0] != due {
		return nil, ErrConflict
	}
	c, f := newChange(reading.Now), fieldsOf(reading.Answers[0])
	e := &Errand{OutboxTask: decode[protocol.OutboxTask](f, bodyField), store: s, id: due.Name, token: rand.Text(), clock: clockAt(c.now)}
	// A finished errand has no revision either, so the body is what tells it from a new one.
	c.expect(key, bodyField, f.text(bodyField))
	c.expect(key, revisionField, f.text(revisionField))
	c.set(key, revisionField, e.token)
	c.index(errandsKey, e.id, c.now.Add(lease))
	// One that is damaged is taken all the same, so that it does not hold up the rest.
	return e, errors.Join(s.commit(ctx, c), f.err)
}

// Age is the time since the errand was added, by the store's clock.
func (e *Errand) Age() time.Duration { return e.clock.now().Sub(e.Since) }

func (e *Errand) change(record *protocol.FiringRecord) *change {
	c := newChange(e.clock.now())
	c.expect(errandKey(e.id), revisionField, e.token)
	if record != nil {
		c.recordFiring(*record)
	}
	return c
}

// Renew extends the lease. It may be called while the errand's fields are being changed.
func (e *Errand) Renew(ctx context.Context, lease time.Duration) error {
	c := e.change(nil)
	c.index(errandsKey, e.id, c.now.Add(lease))
	return e.store.commit(ctx, c)
}

// Later saves the errand's fields and hands it back, to be due after a gap. The record may be nil.
func (e *Errand) Later(ctx context.Context, gap time.Duration, record *protocol.FiringRecord) error {
	c := e.change(record)
	c.set(errandKey(e.id), revisionField, rand.Text())
	c.set(errandKey(e.id), bodyField, encode(c, e.OutboxTask))
	c.index(errandsKey, e.id, c.now.Add(gap))
	return e.store.commit(ctx, c)
}

// Done deletes the errand. The record may be nil.
func (e *Errand) Done(ctx context.Context, record *protocol.FiringRecord) error {
	c := e.change(record)
	c.write(engine.Delete{Key: errandKey(e.id)})
	c.remove(errandsKey, e.id)
	return e.store.commit(ctx, c)
}
