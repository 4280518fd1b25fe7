package outbox

import (
	"context"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// triggersKey is a hash of the triggers' state. Each of its fields is followed by a trigger's name.
const (
	triggersKey     = "triggers"
	scheduleField   = "schedule:"
	lastFiringField = "last:"
	lastWorkField   = "work:"
)

// Triggers is what the fleet remembers of its triggers, by name, from one state of the store.
type Triggers struct {
	Now       time.Time
	Budgets   protocol.Budgets
	Schedules map[string]Schedule
	Last      map[string]*protocol.FiringRecord

	stored *txn.Fields
}

// Schedule is how far a trigger's schedule has been followed.
type Schedule struct {
	// Spec is the expression and zone, or empty while the trigger is off.
	Spec string `json:"spec"`
	// Since is the time up to which all firings are accounted for.
	Since time.Time `json:"since"`
	// Task is the id of the latest firing's task.
	Task string `json:"errand,omitempty"`
}

// Triggers reads the state of all triggers.
func (o Outbox) Triggers(ctx context.Context) (*Triggers, error) {
	reading, err := o.DB.Read(ctx, engine.Hash{Key: triggersKey}, accounts.BudgetsQuery)
	if err != nil {
		return nil, err
	}
	t := &Triggers{
		Now: reading.Now.UTC(), Budgets: accounts.DecodeBudgets(reading.Answers[1]), stored: txn.FieldsOf(reading.Answers[0]),
		Schedules: map[string]Schedule{}, Last: map[string]*protocol.FiringRecord{},
	}
	for field := range t.stored.Values {
		if name, ok := strings.CutPrefix(field, scheduleField); ok {
			// A schedule that was followed far into the future starts afresh, as a new one does.
			if schedule := txn.Decode[Schedule](t.stored, field); !txn.Stranded(schedule.Since, t.Now) {
				t.Schedules[name] = schedule
			}
		} else if name, ok := strings.CutPrefix(field, lastFiringField); ok {
			t.Last[name] = txn.Decode[*protocol.FiringRecord](t.stored, field)
		}
	}
	return t, t.stored.Err
}

// LatestWork says whether a schedule's latest firing has yet to start its work, and which work the schedule last started.
func (o Outbox) LatestWork(ctx context.Context, read *Triggers, name string) (starting bool, work string, _ error) {
	reading, err := o.DB.Read(ctx, engine.Score{Key: dueKey, Member: read.Schedules[name].Task},
		engine.Hash{Key: triggersKey, Fields: []string{lastWorkField + name}})
	if err != nil {
		return false, "", err
	}
	return len(reading.Answers[0].Members) > 0, reading.Answers[1].Fields[lastWorkField+name], nil
}

// MoveSchedule saves a schedule together with a firing or a record, either of which may be nil. Of the
// dispatchers that have read the same state one succeeds, and the others get txn.ErrConflict.
func (o Outbox) MoveSchedule(
	ctx context.Context, read *Triggers, name string, next Schedule, firing *protocol.Firing, record *protocol.FiringRecord,
) error {
	c := txn.NewChange(read.Now)
	c.Replicated = true
	c.Expect(triggersKey, scheduleField+name, read.stored.Text(scheduleField+name))
	if firing != nil {
		next.Task = Add(c, protocol.OutboxTask{Firing: firing})
	}
	recordFiring(c, record)
	txn.SetJSON(c, triggersKey, scheduleField+name, next)
	return o.DB.Commit(ctx, c)
}

// RecordFiring saves the record of a firing that has no task.
func (o Outbox) RecordFiring(ctx context.Context, record protocol.FiringRecord) error {
	c, err := o.DB.Begin(ctx)
	if err != nil {
		return err
	}
	recordFiring(c, &record)
	return o.DB.Commit(ctx, c)
}

func recordFiring(c *txn.Change, record *protocol.FiringRecord) {
	if record == nil {
		return
	}
	stamped := *record
	stamped.At = c.Now.Truncate(time.Millisecond)
	txn.SetJSON(c, triggersKey, lastFiringField+record.Trigger, stamped)
	if record.Outcome == protocol.FiringStarted {
		c.Set(triggersKey, lastWorkField+record.Trigger, record.Work)
	}
}
