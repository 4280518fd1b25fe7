package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"agentfleet/internal/policy/routing"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

var (
	// ErrNoJob means that a signal is stale: its job is gone, leased or set aside.
	ErrNoJob = errors.New("there is no job to take")
	// ErrLeaseLost means that the job is no longer this worker's, and it can write nothing more.
	ErrLeaseLost = errors.New("the lease was lost")
	// ErrCancelled means that the job's batch is cancelled.
	ErrCancelled = errors.New("the work was cancelled")
	// ErrSetAside means that the job now waits in the store, and the lease is over.
	ErrSetAside = errors.New("the job was set aside")
)

var stepPattern = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// Lease is one worker's exclusive right to a job. One goroutine works with it while another calls Renew.
//
// A lease's writes wait for an unavailable store for as long as their context lasts.
type Lease struct {
	Run    protocol.Run
	Task   protocol.Task
	Ticket *protocol.Ticket
	// Transcript holds the entries of this attempt, including those saved under this lease.
	Transcript []protocol.Entry
	// Earlier holds the entries of the step's earlier attempts.
	Earlier []protocol.Entry
	// Shared holds the writes of the steps in the task's SharesWrites.
	Shared []protocol.ToolWrite
	// Damage is set when the task cannot be read. The worker can then only fail the job.
	Damage error

	store *Store
	term  time.Duration
	log   *slog.Logger
	// locked guards job, clock and signals. It is a channel because testing/synctest stops its clock while a goroutine waits for a mutex.
	locked  chan struct{}
	job     storedJob
	clock   txn.Clock
	signals []protocol.Signal
	// changes has the run's changesField as Checkout last read it.
	changes *txn.Fields
	// edit is the latest that the lease has read or made, whether or not it was saved.
	edit protocol.Edit
}

func (s *Store) newLease(id JobID, term time.Duration, log *slog.Logger) *Lease {
	return &Lease{store: s, term: term, log: log.With("run", id.Run, "step", id.Step), locked: make(chan struct{}, 1)}
}

// Claim leases a queued job. The lease lasts for term from its last write or renewal.
func (s *Store) Claim(ctx context.Context, id JobID, term time.Duration, log *slog.Logger) (*Lease, error) {
	if !protocol.IsRun(id.Run) || !stepPattern.MatchString(id.Step) {
		return nil, ErrNoJob
	}
	lease := s.newLease(id, term, log)
	err := txn.Retrying(func() error {
		batchedCall, err := lease.read(ctx, id)
		if err != nil {
			return err
		}
		if batchedCall != "" {
			return lease.awaitEarlierCall(ctx, batchedCall)
		}
		return lease.whileRunning(ctx, func(c *change) error {
			return lease.commit(ctx, c, c.leaseJob(lease.job, lease.job.Job, term))
		})
	})
	if errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrSetAside) || errors.Is(err, ErrCancelled) {
		return nil, ErrNoJob
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// read fills in a lease that is about to be claimed. It returns the id of the step's batched call, if there is one.
func (l *Lease) read(ctx context.Context, id JobID) (batchedCall string, _ error) {
	reading, err := l.store.DB.Read(ctx,
		engine.Hash{Key: workKey(id.Run), Fields: []string{recordField, ticketField, jobField + id.Step, taskField + id.Step, batchedCallField + id.Step}},
		engine.List{Key: transcriptKey(id), Stop: -1})
	if err != nil {
		return "", err
	}
	f := txn.FieldsOf(reading.Answers[0])
	l.Run = txn.Decode[protocol.Run](f, recordField)
	l.clock, l.job = txn.ClockAt(reading.Now), decodeJob(id, l.Run.WorkID(), f)
	switch {
	case l.Run.Version > protocol.Version:
		return "", ErrTooNew
	case f.Err != nil:
		return "", f.Err
	case l.job.Phase != Queued:
		return "", ErrNoJob
	}
	l.Task, l.Ticket = txn.Decode[protocol.Task](f, taskField+id.Step), txn.Decode[*protocol.Ticket](f, ticketField)
	entries, err := txn.DecodeList[protocol.Entry](reading.Answers[1].Items)
	first := slices.IndexFunc(entries, func(entry protocol.Entry) bool { return entry.Attempt == l.job.Attempt })
	if first < 0 {
		first = len(entries)
	}
	l.Earlier, l.Transcript = entries[:first:first], entries[first:]
	l.Damage = errors.Join(f.Err, err)
	l.Shared = nil
	return f.Text(batchedCallField + id.Step), l.readSharedWrites(ctx)
}

// Job returns the job as this lease last wrote it.
func (l *Lease) Job() Job { return l.job.Job }

// Log names the lease's run and step in each line.
func (l *Lease) Log() *slog.Logger { return l.log }

// Signals are to be published once the lease is over.
func (l *Lease) Signals() []protocol.Signal { return l.signals }

func (l *Lease) lock() (unlock func()) {
	l.locked <- struct{}{}
	return func() { <-l.locked }
}

func (l *Lease) change() *change { return newChange(l.clock.Now()) }

// commit applies a change that replaces the job with next. It returns txn.ErrConflict only when the job is
// still this lease's and some other guard failed.
func (l *Lease) commit(ctx context.Context, c *change, next storedJob) error {
	sent := time.Now()
	err := l.persist(func() error { return l.store.commit(ctx, c) })
	// An answer that took a whole term may come after another worker has taken the job. The call or the write that the
	// change announced must then not start.
	late := err == nil && next.Phase == Leased && time.Since(sent) > l.term
	if late || errors.Is(err, txn.ErrConflict) {
		err = l.persist(func() error {
			field := jobField + l.job.id.Step
			stored, _, err := l.store.DB.Hash(context.WithoutCancel(ctx), workKey(l.job.id.Run), field)
			switch {
			case err != nil:
				return err
			case stored.Text(field) == next.text:
				// An earlier send of this change was applied, longer ago than the engine remembers. A draining worker must learn that too.
				return nil
			case stored.Text(field) == l.job.text && !late:
				return txn.ErrConflict
			}
			return ErrLeaseLost
		})
	}
	if err == nil {
		l.job, l.signals = next, c.signals
	}
	return err
}

// persist tries again for as long as the store is unavailable.
func (l *Lease) persist(try func() error) error {
	for warned := false; ; warned = true {
		err := try()
		if !protocol.IsRefusal(err, protocol.Unavailable) {
			return err
		}
		if !warned {
			l.log.Warn("waiting for the store", "error", err)
		}
	}
}

// Renew extends the lease once a third of its term has passed. It returns ErrLeaseLost or ErrCancelled when
// the work must stop. It tries only once, and not at all during another write, since every write renews the lease.
func (l *Lease) Renew(ctx context.Context) error {
	select {
	case l.locked <- struct{}{}:
		defer func() { <-l.locked }()
	default:
		return nil
	}
	if l.job.Phase != Leased {
		return nil
	}
	id, key := l.job.id, workKey(l.job.id.Run)
	reading, err := l.store.DB.Engine.Read(ctx,
		engine.Hash{Key: key, Fields: []string{jobField + id.Step, deadlineField + id.Step}},
		engine.Hash{Key: workKey(l.job.work), Fields: []string{lifecycleField}})
	if err != nil {
		return err
	}
	l.clock = txn.ClockAt(reading.Now)
	f := txn.FieldsOf(reading.Answers[0])
	switch due := decodeDeadline(f.Int(deadlineField + id.Step)); {
	case f.Text(jobField+id.Step) != l.job.text:
		return ErrLeaseLost
	case lifecycleIn(txn.FieldsOf(reading.Answers[1])) == protocol.WorkCancelled:
		return ErrCancelled
	case due.expiry == notExpired && due.at.Sub(reading.Now) > l.term*2/3:
		return nil
	}
	c := l.change()
	c.Expect(key, jobField+id.Step, l.job.text)
	c.setDeadline(id, l.term)
	outcome, err := l.store.DB.Engine.Commit(ctx, c.Txn)
	if err == nil && !outcome.Applied {
		return ErrLeaseLost
	}
	return err
}

// Finish saves the task's result with any last observations, ends the lease, and leaves the run for a dispatcher to advance.
func (l *Lease) Finish(ctx context.Context, result protocol.Result, last ...Observation) error {
	defer l.lock()()
	c := l.change()
	return l.commit(ctx, c, c.finishJob(l.job, l.conclude(c, result, last), result))
}

// conclude has a change save what comes with a result, and returns the job as that leaves it.
func (l *Lease) conclude(c *change, result protocol.Result, last []Observation) Job {
	job := c.forfeit(l.job, "the step failed before the reply was saved")
	for _, observation := range last {
		c.appendEntry(l.job.id, l.observe(c, &job, observation))
	}
	if call := l.LastCall(); call != nil && result.Status.Answered() {
		c.recordEvidence(succeededField, *call)
		if job.Pilot {
			c.endPilot(l.Run.Batch)
		}
	}
	return job
}

// Release queues the job again, for another worker to go on with.
func (l *Lease) Release(ctx context.Context) error {
	defer l.lock()()
	c := l.change()
	return l.commit(ctx, c, c.queueJob(l.job, c.forfeit(l.job, "the worker stopped before the reply was saved")))
}

// HandOver queues a job that this worker cannot do, with the history that says so, and returns ErrSetAside.
func (l *Lease) HandOver(ctx context.Context, history routing.History, cause string) error {
	defer l.lock()()
	l.log.Warn("leaving a step to other workers", "cause", cause)
	c, job := l.change(), l.job.Job
	// The failures were this worker's, so they do not count against the next worker's quick tries.
	job.History, job.Wait, job.Faults = history, nil, 0
	return l.setAside(ctx, c, c.queueJob(l.job, job))
}

// OfferLater has the job offered to the workers again after its next gap, and returns ErrSetAside.
func (l *Lease) OfferLater(ctx context.Context) error {
	defer l.lock()()
	c, job := l.change(), l.job.Job
	job.Phase, job.Wait, job.OfferGap = Waiting, nil, job.NextOfferGap()
	return l.setAside(ctx, c, c.putJob(l.job, job, job.OfferGap))
}

// Pause pauses the job's work, unless it is paused already, and returns ErrSetAside.
func (l *Lease) Pause(ctx context.Context, pause protocol.Pause) error {
	defer l.lock()()
	return l.whileRunning(ctx, func(c *change) error { return l.pause(ctx, c, pause) })
}

func (l *Lease) pause(ctx context.Context, c *change, pause protocol.Pause) error {
	c.pause(l.job.work, pause)
	return l.setAside(ctx, c, c.parkJob(l.job))
}

// whileRunning calls commit with a change that is guarded on the job's work running. If that guard fails, the job stops.
func (l *Lease) whileRunning(ctx context.Context, commit func(*change) error) error {
	return l.persist(func() error {
		return txn.Retrying(func() error {
			c := l.change()
			c.expectLifecycle(l.job.work, protocol.WorkRunning)
			if err := commit(c); !errors.Is(err, txn.ErrConflict) {
				return err
			}
			lifecycle, err := l.store.lifecycle(ctx, l.job.work)
			if err != nil || lifecycle == protocol.WorkRunning {
				return cmp.Or(err, txn.ErrConflict)
			}
			return l.stop(ctx, lifecycle)
		})
	})
}

// stop parks the job if its work is paused. Work that is neither running nor paused has been cancelled.
func (l *Lease) stop(ctx context.Context, lifecycle protocol.Lifecycle) error {
	if lifecycle != protocol.WorkPaused {
		return ErrCancelled
	}
	c := l.change()
	c.expectLifecycle(l.job.work, protocol.WorkPaused)
	return l.setAside(ctx, c, c.parkJob(l.job))
}

func (l *Lease) setAside(ctx context.Context, c *change, next storedJob) error {
	return cmp.Or(l.commit(ctx, c, next), ErrSetAside)
}
