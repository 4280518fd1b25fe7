package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Timer says that a dispatcher must look at a job (Run and Step), a run that may start (Run), or a batch. All
// unfinished work has a timer, unless it waits for a person or for other work that has one.
type Timer struct{ Batch, Run, Step string }

// String gives the timer as a member of a sorted set.
func (t Timer) String() string {
	if t.Step != "" {
		return t.Job().String()
	}
	return t.Batch + t.Run
}

// Job is the job of a timer that has a Step.
func (t Timer) Job() JobID { return JobID{Run: t.Run, Step: t.Step} }

func parseTimer(member string) Timer {
	if protocol.IsBatch(member) {
		return Timer{Batch: member}
	}
	run, step, _ := strings.Cut(member, "/")
	return Timer{Run: run, Step: step}
}

// sweeperDelay is how long the process that commits a change gets to follow it up, before a sweeper does.
const sweeperDelay = 2 * time.Second

func (c *change) setTimer(timer Timer, delay time.Duration) {
	c.Index(timersKey, timer.String(), c.Now.Add(delay))
}

// Due returns up to limit timers whose time has come, the longest overdue first.
func (s *Store) Due(ctx context.Context, limit int) (due []Timer, _ error) {
	members, err := s.DB.Due(ctx, timersKey, limit)
	for _, member := range members {
		due = append(due, parseTimer(member.Name))
	}
	return due, err
}

// Postpone puts off a timer that cannot be acted on, so that it does not block the others. If the timer's run or batch
// no longer exists, the timer is dropped.
func (s *Store) Postpone(ctx context.Context, timer Timer, delay time.Duration) error {
	key := workKey(timer.Batch + timer.Run)
	work, now, err := s.DB.Hash(ctx, key, revisionField)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.Expect(key, revisionField, work.Text(revisionField))
	if work.Text(revisionField) == "" {
		c.Remove(timersKey, timer.String())
	} else {
		c.setTimer(timer, delay)
	}
	return s.commit(ctx, c)
}

// Jobs lists every job that has a timer. The batches' concurrency limits bound their number.
func (s *Store) Jobs(ctx context.Context) ([]JobID, error) {
	return s.jobsIn(ctx, engine.Range{Key: timersKey, Limit: txn.All})
}

// TimedBatches lists every batch that has a timer, which includes those that are loading or being deleted.
func (s *Store) TimedBatches(ctx context.Context) ([]string, error) {
	members, err := s.DB.Members(ctx, engine.Range{Key: timersKey, Limit: txn.All})
	return slices.DeleteFunc(members, func(member string) bool { return !protocol.IsBatch(member) }), err
}

// Signals returns the signals of those of the jobs that wait for a worker.
func (s *Store) Signals(ctx context.Context, ids []JobID) (signals []protocol.Signal, _ error) {
	jobs, err := s.readJobs(ctx, ids)
	for _, job := range jobs {
		if job.Phase == Queued {
			signals = append(signals, job.signal(protocol.LaneOf(job.work)))
		}
	}
	return signals, err
}

func (s *Store) jobsIn(ctx context.Context, set engine.Range) (ids []JobID, _ error) {
	members, err := s.DB.Members(ctx, set)
	for _, member := range members {
		if timer := parseTimer(member); timer.Step != "" {
			ids = append(ids, timer.Job())
		}
	}
	return ids, err
}

// readJobsIn reads the jobs in a sorted set. A job may have left the set by the time that it is read.
func (s *Store) readJobsIn(ctx context.Context, set engine.Range) ([]storedJob, error) {
	ids, err := s.jobsIn(ctx, set)
	if err != nil {
		return nil, err
	}
	return s.readJobs(ctx, ids)
}

// readJobs leaves out the jobs that are gone or damaged.
func (s *Store) readJobs(ctx context.Context, ids []JobID) (jobs []storedJob, _ error) {
	if len(ids) == 0 {
		return nil, nil
	}
	queries := make([]engine.Query, len(ids))
	for i, id := range ids {
		queries[i] = engine.Hash{Key: workKey(id.Run), Fields: []string{recordField, jobField + id.Step}}
	}
	reading, err := s.DB.Read(ctx, queries...)
	for i, answer := range reading.Answers {
		f := txn.FieldsOf(answer)
		if job := decodeJob(ids[i], workIn(f), f); job.text != "" && f.Err == nil {
			jobs = append(jobs, job)
		}
	}
	return jobs, err
}

// workIn gives the id of the work that a run's record names.
func workIn(run *txn.Fields) string { return txn.Decode[protocol.Run](run, recordField).WorkID() }
