package store

import (
	"context"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// Timer says that something must be looked at: a job (Run and Step), a run that may start (Run), or
// a batch. All unfinished work has one, unless it waits for other work that has one or for a person.
type Timer struct{ Batch, Run, Step string }

// String gives the timer as a member of a sorted set.
func (r Timer) String() string {
	if r.Step != "" {
		return r.Run + "/" + r.Step
	}
	return r.Batch + r.Run
}

// Job is the job that a timer with a Step is about.
func (r Timer) Job() JobID { return JobID{Run: r.Run, Step: r.Step} }

func parseTimer(member string) Timer {
	if protocol.IsBatch(member) {
		return Timer{Batch: member}
	}
	run, step, _ := strings.Cut(member, "/")
	return Timer{Run: run, Step: step}
}

func (c *change) remind(timer Timer, delay time.Duration) {
	c.index(dueKey, timer.String(), c.now.Add(delay))
}

// Due returns up to limit timers whose time has come, the longest overdue first.
func (s *Store) Due(ctx context.Context, limit int) ([]Timer, error) {
	reading, err := s.read(ctx, engine.Range{Key: dueKey, Limit: limit})
	if err != nil {
		return nil, err
	}
	var due []Timer
	for _, member := range reading.Answers[0].Members {
		if member.Score <= reading.Now.UnixMicro() {
			due = append(due, parseTimer(member.Name))
		}
	}
	return due, nil
}

// Jobs lists every job that is not parked. Batch windows bound their number.
func (s *Store) Jobs(ctx context.Context) ([]JobID, error) {
	members, err := s.readRange(ctx, engine.Range{Key: dueKey, Limit: everything})
	var jobs []JobID
	for _, member := range members {
		if timer := parseTimer(member); timer.Step != "" {
			jobs = append(jobs, timer.Job())
		}
	}
	return jobs, err
}

// Postpone puts off a timer that cannot be acted on, so that it does not hold up the others. If
// what it is about no longer exists, it is dropped.
func (s *Store) Postpone(ctx context.Context, timer Timer, delay time.Duration) error {
	key := workKey(timer.Batch + timer.Run)
	work, now, err := s.readHash(ctx, key, revisionField)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.expect(key, revisionField, work.text(revisionField))
	if work.text(revisionField) == "" {
		c.remove(dueKey, timer.String())
	} else {
		c.remind(timer, delay)
	}
	return s.commit(ctx, c)
}

// readJobs reads the jobs whose timers are in a sorted set. They may have moved on in between.
func (s *Store) readJobs(ctx context.Context, set engine.Range) ([]storedJob, error) {
	members, err := s.readRange(ctx, set)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	ids, queries := make([]JobID, len(members)), make([]engine.Query, len(members))
	for i, member := range members {
		ids[i] = parseTimer(member).Job()
		queries[i] = engine.Hash{Key: workKey(ids[i].Run), Fields: []string{jobField + ids[i].Step}}
	}
	reading, err := s.read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	jobs := make([]storedJob, len(ids))
	for i, id := range ids {
		jobs[i] = decodeJob(id, fieldsOf(reading.Answers[i]))
	}
	return jobs, nil
}
