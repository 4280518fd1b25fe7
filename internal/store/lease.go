package store

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

var (
	// ErrNoJob means that a signal is stale: its job is gone, taken or set aside.
	ErrNoJob = errors.New("there is no job to take")
	// ErrLeaseLost means that the job is no longer this worker's, and nothing was written.
	ErrLeaseLost = errors.New("the lease was lost")
	// ErrCancelled means that the job's batch is cancelled.
	ErrCancelled = errors.New("the work was cancelled")
	// ErrSetAside means that the job now waits in the store, and the lease is over.
	ErrSetAside = errors.New("the job was set aside")
)

// Lease is one worker's ownership of a job. One goroutine works with it while another calls Renew.
//
// Its writes wait for a store that is away for as long as their context lasts.
type Lease struct {
	Run    protocol.Run
	Task   protocol.Task
	Ticket *protocol.Ticket
	// Transcript holds the entries of this attempt, those saved under this lease included.
	Transcript []protocol.Entry
	// Earlier holds the entries of the step's earlier attempts.
	Earlier []protocol.Entry
	// Shared holds the writes of the task's SharesWrites.
	Shared []protocol.ToolWrite
	// Damage is set when the task cannot be read. All that is left to do is to fail it.
	Damage error

	store *Store
	term  time.Duration
	log   *slog.Logger
	// turn is held while job, clock or signals are in use. Unlike a mutex, it lets simulated time pass.
	turn    chan struct{}
	job     storedJob
	clock   clock
	signals []protocol.Signal
}

// Claim takes the job that a signal points to, for term at a time.
func (s *Store) Claim(ctx context.Context, signal protocol.Signal, term time.Duration, log *slog.Logger) (*Lease, error) {
	if !protocol.IsRun(signal.Run) || !stepPattern.MatchString(signal.Step) {
		return nil, ErrNoJob
	}
	lease := &Lease{store: s, term: term, log: log, turn: make(chan struct{}, 1)}
	err := Retrying(func() error { return lease.claim(ctx, JobID{Run: signal.Run, Step: signal.Step}) })
	if errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrSetAside) {
		return nil, ErrNoJob
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

func (l *Lease) claim(ctx context.Context, id JobID) error {
	reading, err := l.store.read(ctx,
		engine.Hash{Key: workKey(id.Run), Fields: []string{recordField, ticketField, jobField + id.Step, taskField + id.Step}},
		engine.Hash{Key: workKey(ownerOf(id.Run)), Fields: []string{gateField}},
		engine.List{Key: transcriptKey(id), Stop: -1})
	if err != nil {
		return err
	}
	f, gate := fieldsOf(reading.Answers[0]), protocol.Lifecycle(reading.Answers[1].Fields[gateField])
	l.clock, l.job, l.Run = clockAt(reading.Now), decodeJob(id, f), decode[protocol.Run](f, recordField)
	switch {
	case l.Run.Version > protocol.Version:
		return ErrTooNew
	case f.err != nil:
		return f.err
	case l.job.Phase != Queued:
		return ErrNoJob
	case gate == protocol.WorkPaused:
		return l.park(ctx)
	case gate != protocol.WorkRunning:
		return ErrNoJob
	}
	l.Task, l.Ticket = decode[protocol.Task](f, taskField+id.Step), decode[*protocol.Ticket](f, ticketField)
	entries, err := decodeList[protocol.Entry](reading.Answers[2].Items)
	first := slices.IndexFunc(entries, func(entry protocol.Entry) bool { return entry.Attempt == l.job.Attempt })
	if first < 0 {
		first = len(entries)
	}
	l.Earlier, l.Transcript = entries[:first:first], entries[first:]
	l.Damage = errors.Join(f.err, err)
	if err := l.readSharedWrites(ctx); err != nil {
		return err
	}
	c, job := l.change(), l.job.Job
	c.expect(workKey(ownerOf(id.Run)), gateField, string(protocol.WorkRunning))
	c.tallyTime(telemetry.QueueWait, c.now.Sub(job.QueuedAt), string(id.Signal().Lane))
	job.Phase = Leased
	return l.commit(ctx, c, c.putJob(l.job, job, l.term))
}

// Job returns the job as this lease last wrote it.
func (l *Lease) Job() Job { return l.job.Job }

// Signals are to be published once the lease is over.
func (l *Lease) Signals() []protocol.Signal { return l.signals }

func (l *Lease) take() (giveBack func()) {
	l.turn <- struct{}{}
	return func() { <-l.turn }
}

func (l *Lease) change() *change { return newChange(l.clock.now()) }

// commit applies a change that replaces the job with next. It returns ErrConflict only when the job is
// still this lease's and some other guard failed.
func (l *Lease) commit(ctx context.Context, c *change, next storedJob) error {
	err := l.persist(func() error { return l.store.commit(ctx, c) })
	if errors.Is(err, ErrConflict) {
		err = l.persist(func() error {
			field := jobField + l.job.id.Step
			stored, _, err := l.store.readHash(ctx, workKey(l.job.id.Run), field)
			switch {
			case err != nil:
				return err
			case stored.text(field) == next.text:
				// An earlier send was applied, longer ago than the engine remembers.
				return nil
			case stored.text(field) == l.job.text:
				return ErrConflict
			}
			return ErrLeaseLost
		})
	}
	if err == nil {
		l.job, l.signals = next, c.signals
	}
	return err
}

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

// Renew extends the lease once a third of it has passed. It returns ErrLeaseLost or ErrCancelled when
// the work must stop. It tries once, and not at all during another write, which renews too.
func (l *Lease) Renew(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	default:
		return nil
	}
	if l.job.Phase != Leased {
		return nil
	}
	id, key := l.job.id, workKey(l.job.id.Run)
	reading, err := l.store.engine.Read(ctx,
		engine.Hash{Key: key, Fields: []string{jobField + id.Step, untilField + id.Step}},
		engine.Hash{Key: workKey(ownerOf(id.Run)), Fields: []string{gateField}})
	if err != nil {
		return err
	}
	l.clock = clockAt(reading.Now)
	switch f := fieldsOf(reading.Answers[0]); {
	case f.text(jobField+id.Step) != l.job.text:
		return ErrLeaseLost
	case protocol.Lifecycle(reading.Answers[1].Fields[gateField]) == protocol.WorkCancelled:
		return ErrCancelled
	case f.time(untilField+id.Step).Sub(reading.Now) > l.term*2/3:
		return nil
	}
	c := l.change()
	c.expect(key, jobField+id.Step, l.job.text)
	c.watchJob(id, l.term)
	outcome, err := l.store.engine.Commit(ctx, c.Txn)
	if err == nil && !outcome.Applied {
		return ErrLeaseLost
	}
	return err
}

// Save adds messages that cost nothing to the transcript.
func (l *Lease) Save(ctx context.Context, messages ...protocol.Message) error {
	defer l.take()()
	c := l.change()
	entries := c.transcribe(l.job, messages)
	if err := l.commit(ctx, c, c.putJob(l.job, l.job.Job, l.term)); err != nil {
		return err
	}
	l.Transcript = append(l.Transcript, entries...)
	return nil
}

func (c *change) transcribe(job storedJob, messages []protocol.Message) []protocol.Entry {
	entries := make([]protocol.Entry, len(messages))
	for i := range messages {
		entries[i] = protocol.Entry{Attempt: job.Attempt, Message: &messages[i]}
		c.write(engine.Append{Key: transcriptKey(job.id), Item: encode(c, entries[i])})
	}
	return entries
}

// Finish saves the task's result, with any last observations, and ends the lease. The time of its
// calls is added to result.Worked.
func (l *Lease) Finish(ctx context.Context, result protocol.Result, last ...Observation) error {
	defer l.take()()
	c := l.change()
	job := c.forfeit(l.job, "the step failed before the reply was saved")
	for _, observation := range last {
		c.observe(l.job.id, &job, observation)
		l.tallyUse(c, observation.Use)
	}
	if result.Status.Answered() {
		l.attest(c, succeededField, l.lastCallAt())
	}
	return l.commit(ctx, c, c.finishJob(l.job, job, result))
}

// Release hands the job back for another worker to go on with.
func (l *Lease) Release(ctx context.Context) error {
	defer l.take()()
	c := l.change()
	return l.commit(ctx, c, c.queueJob(l.job, c.forfeit(l.job, "the worker stopped before the reply was saved")))
}

// Pause pauses the job's owner, unless it is paused already, and returns ErrSetAside.
func (l *Lease) Pause(ctx context.Context, pause protocol.Pause) error {
	defer l.take()()
	owner := ownerOf(l.Run.ID)
	return l.whileRunning(ctx, func(c *change) error {
		c.pause(owner, pause)
		return l.setAside(ctx, c, c.parkJob(l.job))
	})
}

// whileRunning has a change made under the guard that the owner's gate is open.
func (l *Lease) whileRunning(ctx context.Context, commit func(*change) error) error {
	key := workKey(ownerOf(l.Run.ID))
	return l.persist(func() error {
		return Retrying(func() error {
			f, _, err := l.store.readHash(ctx, key, gateField)
			if err != nil {
				return err
			}
			if gate := protocol.Lifecycle(f.text(gateField)); gate != protocol.WorkRunning {
				return l.obey(ctx, gate)
			}
			c := l.change()
			c.expect(key, gateField, string(protocol.WorkRunning))
			return commit(c)
		})
	})
}

// obey acts on a gate that is not open.
func (l *Lease) obey(ctx context.Context, gate protocol.Lifecycle) error {
	if gate == protocol.WorkPaused {
		return l.park(ctx)
	}
	return ErrCancelled
}

func (l *Lease) park(ctx context.Context) error {
	c := l.change()
	c.expect(workKey(ownerOf(l.Run.ID)), gateField, string(protocol.WorkPaused))
	return l.setAside(ctx, c, c.parkJob(l.job))
}

func (l *Lease) setAside(ctx context.Context, c *change, next storedJob) error {
	if err := l.commit(ctx, c, next); err != nil {
		return err
	}
	return ErrSetAside
}
