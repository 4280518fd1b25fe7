package store

import (
	"context"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
)

// Reminder says that something must be looked at: a job (Run and Step), a run that may start (Run), or
// a batch. All unfinished work has one, unless it waits for other work that has one or for a person.
type Reminder struct{ Batch, Run, Step string }

// String gives the reminder as a member of a sorted set.
func (r Reminder) String() string {
	if r.Step != "" {
		return r.Run + "/" + r.Step
	}
	return r.Batch + r.Run
}

// Job is the job that a reminder with a Step is about.
func (r Reminder) Job() JobID { return JobID{Run: r.Run, Step: r.Step} }

func parseReminder(member string) Reminder {
	if IsBatch(member) {
		return Reminder{Batch: member}
	}
	run, step, _ := strings.Cut(member, "/")
	return Reminder{Run: run, Step: step}
}

func (c *change) remind(reminder Reminder, delay time.Duration) {
	c.index(dueKey, reminder.String(), c.now.Add(delay))
}

// Due returns up to limit reminders whose time has come, the longest overdue first.
func (s *Store) Due(ctx context.Context, limit int) ([]Reminder, error) {
	reading, err := s.read(ctx, engine.Range{Key: dueKey, Limit: limit})
	if err != nil {
		return nil, err
	}
	var due []Reminder
	for _, member := range reading.Answers[0].Members {
		if member.Score <= reading.Now.UnixMicro() {
			due = append(due, parseReminder(member.Name))
		}
	}
	return due, nil
}

// Jobs lists every job that is not parked. Batch windows bound their number.
func (s *Store) Jobs(ctx context.Context) ([]JobID, error) {
	members, err := s.readRange(ctx, engine.Range{Key: dueKey, Limit: everything})
	var jobs []JobID
	for _, member := range members {
		if reminder := parseReminder(member); reminder.Step != "" {
			jobs = append(jobs, reminder.Job())
		}
	}
	return jobs, err
}

// Postpone puts off a reminder that cannot be acted on, so that it does not hold up the others. If
// what it is about no longer exists, it is dropped.
func (s *Store) Postpone(ctx context.Context, reminder Reminder, delay time.Duration) error {
	key := workKey(reminder.Batch + reminder.Run)
	work, now, err := s.readHash(ctx, key, revisionField)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.expect(key, revisionField, work.text(revisionField))
	if work.text(revisionField) == "" {
		c.remove(dueKey, reminder.String())
	} else {
		c.remind(reminder, delay)
	}
	return s.commit(ctx, c)
}

// readJobs reads the jobs whose reminders are in a sorted set. They may have moved on in between.
func (s *Store) readJobs(ctx context.Context, set engine.Range) ([]storedJob, error) {
	members, err := s.readRange(ctx, set)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	ids, queries := make([]JobID, len(members)), make([]engine.Query, len(members))
	for i, member := range members {
		ids[i] = parseReminder(member).Job()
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
