package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// CourierState is what a courier knows of one work's provider batches.
type CourierState struct {
	Batches []ProviderBatch `json:"batches,omitempty"`
	// GatheringSince is when the courier began to wait for more calls.
	GatheringSince time.Time `json:"gathering_since,omitzero"`
	// MostBytes is set once the provider has refused a batch for its size.
	MostBytes int64 `json:"most_bytes,omitempty"`
	// Sending is about creating batches.
	Sending Failures `json:"sending,omitzero"`
}

// ProviderBatch is saved, as the intent to create the batch, before the provider is asked.
type ProviderBatch struct {
	// ID is the provider's. While it is empty, the batch may or may not exist.
	ID     string         `json:"id,omitempty"`
	Model  protocol.Model `json:"model"`
	Calls  []string       `json:"calls"`
	SentAt time.Time      `json:"sent_at"`
	// Follows is the account's newest batch before this one was sent.
	Follows ListedBatch `json:"follows,omitzero"`
	// Waited adds up the gaps between polls. Giving up on a batch buys its calls again, so that decision counts
	// these gaps, which a clock that jumps ahead cannot lengthen.
	Waited time.Duration `json:"waited_ns,omitempty"`
	// Candidates are the batches that may be this one, if its creation got no reply. Listed is set once no more can appear.
	Candidates []string `json:"candidates,omitempty"`
	Listed     bool     `json:"listed,omitempty"`

	Cancelling bool      `json:"cancelling,omitempty"`
	PollAt     time.Time `json:"poll_at,omitzero"`
	Failures   Failures  `json:"failures,omitzero"`
}

// ListedBatch is a batch in a provider's list. Its time is by the provider's clock.
type ListedBatch struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
}

// Failures is a row of failed requests to a provider, which are all transient or all not.
type Failures struct {
	Transient bool      `json:"transient,omitempty"`
	Count     int       `json:"count"`
	Since     time.Time `json:"since"`
	RetryAt   time.Time `json:"retry_at"`
	Message   string    `json:"message"`
}

// awaited is the part of the state that users see.
func (s CourierState) awaited() protocol.Awaited {
	awaited := protocol.Awaited{Trouble: s.Sending.Message}
	for _, batch := range s.Batches {
		awaited.Trouble = cmp.Or(awaited.Trouble, batch.Failures.Message)
		awaited.ProviderBatches = append(awaited.ProviderBatches, protocol.ProviderBatch{
			ID: batch.ID, Model: batch.Model.Name(), Calls: len(batch.Calls), SentAt: batch.SentAt, Cancelling: batch.Cancelling,
		})
	}
	return awaited
}

// CourierLease is one worker's exclusive right to send and collect a work's provider batches. One goroutine works with
// it while another calls Renew.
type CourierLease struct {
	CourierState
	// Work is as it was at the claim.
	Work Work
	// Gathering says that more of the work's steps may be about to join a provider batch. JoinedAt is when one last did.
	Gathering bool
	JoinedAt  time.Time

	store          *Store
	term           time.Duration
	clock          txn.Clock
	token, summons string
}

// summonCourier has a courier look at the work at once. The count tells a courier who is there already to come back.
func (c *change) summonCourier(work string) {
	c.Count(courierKey(work), summonsField, 1)
	c.Index(couriersKey, work, c.Now)
}

// CouriersQuery counts the work that has batched calls.
var CouriersQuery = engine.Size{Key: couriersKey}

// DueCouriers lists the work that a courier should look at now, and reports whether any work has batched calls.
func (s *Store) DueCouriers(ctx context.Context) (due []string, anyBatched bool, _ error) {
	reading, err := s.DB.Read(ctx, engine.Range{Key: couriersKey, Limit: txn.All})
	if err != nil {
		return nil, false, err
	}
	for _, work := range reading.Answers[0].Members {
		if txn.Reached(time.UnixMicro(work.Score), reading.Now) {
			due = append(due, work.Name)
		}
	}
	return due, len(reading.Answers[0].Members) > 0, nil
}

// ClaimCourier leases a work's provider batches for term. It returns ErrNoJob if they are not due, or are leased.
func (s *Store) ClaimCourier(ctx context.Context, work string, term time.Duration) (*CourierLease, error) {
	queries := batchQueries(work)
	own := len(queries)
	reading, err := s.DB.Read(ctx, append(queries, engine.Hash{Key: courierKey(work)}, engine.Score{Key: couriersKey, Member: work})...)
	if err != nil {
		return nil, err
	}
	// A single run reads as a batch with no runs.
	batch, f, timer := decodeBatch(work, reading), txn.FieldsOf(reading.Answers[own]), reading.Answers[own+1].Members
	lease := &CourierLease{
		CourierState: txn.Decode[CourierState](f, stateField), Work: batch.Work, Gathering: batch.gathering(), JoinedAt: f.Time(joinedField),
		store: s, term: term, clock: txn.ClockAt(reading.Now), token: rand.Text(), summons: f.Text(summonsField),
	}
	switch {
	case len(timer) == 0 || !txn.Reached(time.UnixMicro(timer[0].Score), reading.Now) || !txn.Reached(f.Time(leasedUntilField), reading.Now):
		return nil, ErrNoJob
	case batch.Version > protocol.Version:
		return nil, ErrTooNew
	case f.Err != nil:
		return nil, f.Err
	}
	lease.redate(reading.Now)
	c := newChange(reading.Now)
	for _, field := range []string{leaseField, leasedUntilField, stateField} {
		c.Expect(courierKey(work), field, f.Text(field))
	}
	c.Set(courierKey(work), leaseField, lease.token)
	lease.extend(c)
	if err = s.commit(ctx, c); errors.Is(err, txn.ErrConflict) {
		return nil, ErrNoJob
	}
	return lease, err
}

// redate starts the lease's waits afresh, if the clock has been set back since they began.
func (l *CourierLease) redate(now time.Time) {
	if txn.Stranded(l.JoinedAt, now) {
		l.JoinedAt = time.Time{}
	}
	times := []*time.Time{&l.GatheringSince, &l.Sending.Since, &l.Sending.RetryAt}
	for i := range l.Batches {
		batch := &l.Batches[i]
		times = append(times, &batch.SentAt, &batch.PollAt, &batch.Failures.Since, &batch.Failures.RetryAt)
	}
	for _, at := range times {
		*at = txn.Redate(*at, now)
	}
}

// gathering reports whether a step is under way, or a run is about to start.
func (b *Batch) gathering() bool {
	p := b.Progress
	return b.Work.Busy > 0 || b.stored.Int(jobsField+telemetry.StepQueued) > 0 ||
		p.ActiveJobs < p.Admitted() || p.Unadmitted > 0 && p.Admitted() < p.Concurrency
}

// Now is the store's time.
func (l *CourierLease) Now() time.Time { return l.clock.Now() }

func (l *CourierLease) change() *change {
	c := newChange(l.Now())
	c.Expect(courierKey(l.Work.ID), leaseField, l.token)
	return c
}

func (l *CourierLease) extend(c *change) {
	c.SetTime(courierKey(l.Work.ID), leasedUntilField, c.Now.Add(l.term))
	c.Index(couriersKey, l.Work.ID, c.Now.Add(l.term))
}

// Renew extends the lease, or returns txn.ErrConflict if it is lost.
func (l *CourierLease) Renew(ctx context.Context) error {
	c := l.change()
	l.extend(c)
	return l.store.commit(ctx, c)
}

func (l *CourierLease) saving() *change {
	c := l.change()
	txn.SetJSON(c.Change, courierKey(l.Work.ID), stateField, l.CourierState)
	txn.SetJSON(c.Change, workKey(l.Work.ID), awaitedField, l.awaited())
	return c
}

// Save stores the state, or returns txn.ErrConflict if the lease is lost.
func (l *CourierLease) Save(ctx context.Context) error { return l.store.commit(ctx, l.saving()) }

// Intend adds a batch that is about to be created to the state. Like a hold, the intent reaches a replica before Intend
// returns, and is refused with txn.ErrConflict for work that is paused or cancelled. After an error the batch must not be created.
func (l *CourierLease) Intend(ctx context.Context, batch ProviderBatch) error {
	l.Batches = append(l.Batches, batch)
	c := l.saving()
	c.Replicated = true
	c.expectLifecycle(l.Work.ID, protocol.WorkRunning)
	err := l.store.commit(ctx, c)
	if err != nil {
		l.Batches = l.Batches[:len(l.Batches)-1]
	}
	return err
}

// Release stores the state and ends the lease. The work is due again at next, or at once if it has summoned a courier
// since the claim. Work that has nothing left for a courier is taken off the list.
func (l *CourierLease) Release(ctx context.Context, next time.Time) error {
	work, key := l.Work.ID, courierKey(l.Work.ID)
	return txn.Retrying(func() error {
		reading, err := l.store.DB.Read(ctx,
			engine.Hash{Key: key, Fields: []string{leaseField, summonsField}},
			engine.Hash{Key: workKey(work), Fields: []string{batchedCallsField}})
		if err != nil {
			return err
		}
		f, batched := txn.FieldsOf(reading.Answers[0]), txn.FieldsOf(reading.Answers[1]).Int(batchedCallsField)
		if f.Text(leaseField) != l.token {
			return ErrLeaseLost
		}
		c := l.saving()
		c.Unset(key, leaseField, leasedUntilField)
		switch {
		case f.Text(summonsField) != l.summons:
			c.Index(couriersKey, work, c.Now)
			return l.store.commit(ctx, c)
		case batched == 0:
			c.Write(engine.Delete{Key: key})
			c.Unset(workKey(work), awaitedField)
			c.Remove(couriersKey, work)
		default:
			c.Index(couriersKey, work, next)
		}
		c.Expect(key, summonsField, l.summons)
		return l.store.commit(ctx, c)
	})
}

// EndCourierLeases makes all work due for a courier, for a caller who knows that every worker is dead.
func (s *Store) EndCourierLeases(ctx context.Context) error {
	reading, err := s.DB.Read(ctx, engine.Range{Key: couriersKey, Limit: txn.All})
	if err != nil || len(reading.Answers[0].Members) == 0 {
		return err
	}
	c := newChange(reading.Now)
	for _, work := range reading.Answers[0].Members {
		c.Unset(courierKey(work.Name), leaseField, leasedUntilField)
		c.summonCourier(work.Name)
	}
	return s.commit(ctx, c)
}
