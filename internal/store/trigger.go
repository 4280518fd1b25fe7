package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// Triggers is what the fleet remembers of its triggers, by name, from one state of the store.
type Triggers struct {
	Now time.Time
	// Budgeted says that the fleet has a daily budget.
	Budgeted  bool
	Schedules map[string]Schedule
	Last      map[string]*protocol.FiringRecord

	stored *fields
}

// Schedule is how far a trigger's schedule has been followed.
type Schedule struct {
	// Spec is the expression and zone, or empty while the trigger is off.
	Spec string `json:"spec"`
	// Since is the time up to which all firings are accounted for.
	Since time.Time `json:"since"`
	// Errand is the id of the latest firing's.
	Errand string `json:"errand,omitempty"`
}

// Triggers reads the state of all triggers.
func (s *Store) Triggers(ctx context.Context) (*Triggers, error) {
	reading, err := s.read(ctx, engine.Hash{Key: triggersKey}, engine.Hash{Key: fleetKey, Fields: []string{dailyLimitField}})
	if err != nil {
		return nil, err
	}
	t := &Triggers{
		Now: reading.Now.UTC(), Budgeted: len(reading.Answers[1].Fields) > 0, stored: fieldsOf(reading.Answers[0]),
		Schedules: map[string]Schedule{}, Last: map[string]*protocol.FiringRecord{},
	}
	for field := range t.stored.values {
		if name, ok := strings.CutPrefix(field, scheduleField); ok {
			t.Schedules[name] = decode[Schedule](t.stored, field)
		} else if name, ok := strings.CutPrefix(field, lastFiringField); ok {
			t.Last[name] = decode[*protocol.FiringRecord](t.stored, field)
		}
	}
	return t, t.stored.err
}

// LatestWork says whether a schedule's latest firing is still to start its work, and else which work it last started.
func (s *Store) LatestWork(ctx context.Context, read *Triggers, name string) (starting bool, work string, _ error) {
	reading, err := s.read(ctx, engine.Score{Key: errandsKey, Member: read.Schedules[name].Errand},
		engine.Hash{Key: triggersKey, Fields: []string{lastWorkField + name}})
	if err != nil {
		return false, "", err
	}
	return len(reading.Answers[0].Members) > 0, reading.Answers[1].Fields[lastWorkField+name], nil
}

// MoveSchedule saves a schedule together with a firing or a record, either of which may be nil. Of
// all who have read the same state one succeeds, and the others get ErrConflict.
func (s *Store) MoveSchedule(
	ctx context.Context, read *Triggers, name string, next Schedule, firing *protocol.Firing, record *protocol.FiringRecord,
) error {
	c := newChange(read.Now)
	c.Replicated = true
	c.expect(triggersKey, scheduleField+name, read.stored.text(scheduleField+name))
	if firing != nil {
		next.Errand = c.addErrand(protocol.OutboxTask{Firing: firing})
	}
	if record != nil {
		c.recordFiring(*record)
	}
	c.set(triggersKey, scheduleField+name, encode(c, next))
	return s.commit(ctx, c)
}

// RecordFiring notes a firing that has no errand.
func (s *Store) RecordFiring(ctx context.Context, record protocol.FiringRecord) error {
	_, now, err := s.readHash(ctx, triggersKey, lastWorkField+record.Trigger)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.recordFiring(record)
	return s.commit(ctx, c)
}

func (c *change) recordFiring(record protocol.FiringRecord) {
	record.At = c.now.Truncate(time.Millisecond)
	c.set(triggersKey, lastFiringField+record.Trigger, encode(c, record))
	if record.Outcome == protocol.FiringStarted {
		c.set(triggersKey, lastWorkField+record.Trigger, record.Work)
	}
}

func labelMark(ticket, label string) string {
	return strings.ToLower("label\x00" + ticket + "\x00" + label)
}

// Labelled gives the time at which agentfleet last set out to put a label on a ticket, or zero.
func (s *Store) Labelled(ctx context.Context, ticket, label string) (time.Time, error) {
	f, _, err := s.readHash(ctx, markKey(labelMark(ticket, label)), bodyField)
	at := decode[time.Time](f, bodyField)
	return at, errors.Join(err, f.err)
}
