package store

import (
	"context"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// everything is a limit above the size of any set that is bounded by the work in progress.
const everything = 1 << 30

// Work is a batch or a single run, as the thing that has a cap and can be paused.
type Work struct {
	ID        string
	Lifecycle protocol.Lifecycle
	Pause     *protocol.Pause
	Cap       protocol.Money
	// Held is reserved for calls in flight.
	Spent, Held protocol.Money
	// Overrun is the most that one of its calls cost above its worst case.
	Overrun protocol.Money
	// Busy counts the jobs that workers hold, or whose results are not yet applied.
	Busy int64
	// Stalled counts the runs that wait only for a person.
	Stalled int
	// Waiting is what one of its jobs is in line for, if any is.
	Waiting string
	// Now is the store's time at the reading.
	Now time.Time
}

func ownerQuery(id string) engine.Hash {
	return engine.Hash{Key: workKey(id), Fields: []string{
		gateField, pauseField, busyField, stalledRunsField, inLineField, lastWaitField, ownOverrunField,
		capField, capAccount + spentCounter, capAccount + heldCounter,
	}}
}

func decodeOwner(id string, f *fields, now time.Time) Work {
	owner := Work{
		ID: id, Lifecycle: protocol.Lifecycle(f.text(gateField)), Pause: decode[*protocol.Pause](f, pauseField),
		Cap: f.money(capField), Spent: f.money(capAccount + spentCounter), Held: f.money(capAccount + heldCounter),
		Overrun: f.money(ownOverrunField), Busy: f.int(busyField), Stalled: int(f.int(stalledRunsField)), Now: now,
	}
	if f.int(inLineField) > 0 {
		owner.Waiting = f.text(lastWaitField)
	}
	return owner
}

// ActiveWork returns the batches and single runs that have not finished, oldest first. It leaves out
// those that are running and wait only for a person, since they can spend nothing.
func (s *Store) ActiveWork(ctx context.Context) ([]Work, error) {
	ids, err := s.readRange(ctx, engine.Range{Key: activeKey, Limit: everything})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	var queries []engine.Query
	for _, id := range ids {
		queries = append(queries, ownerQuery(id), engine.Size{Key: openKey(id)})
	}
	reading, err := s.read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	var owners []Work
	for i, id := range ids {
		owner, open := decodeOwner(id, fieldsOf(reading.Answers[2*i]), reading.Now), int(reading.Answers[2*i+1].Size)
		if owner.Lifecycle != protocol.WorkRunning || owner.Stalled < max(open, 1) {
			owners = append(owners, owner)
		}
	}
	return owners, nil
}

// Pause stops new claims and calls. Calls in flight finish and are saved.
func (s *Store) Pause(ctx context.Context, owner Work, pause protocol.Pause) error {
	c := newChange(owner.Now)
	c.pause(owner.ID, pause)
	return s.commit(ctx, c)
}

// Resume lifts a pause, if there is one, and sets the cap. The cap must cover what is spent and held.
func (s *Store) Resume(ctx context.Context, owner Work, maxCost protocol.Money) error {
	c, key := newChange(owner.Now), workKey(owner.ID)
	c.Replicated = true
	c.passGate(owner.ID, owner.Lifecycle, protocol.WorkRunning)
	c.unset(key, allowanceField)
	if maxCost != owner.Cap {
		c.guard(engine.SumAtMost{
			Key: key, Fields: []string{capAccount + spentCounter, capAccount + heldCounter}, Limit: int64(maxCost),
		})
		c.setInt(key, capField, int64(maxCost))
	}
	c.write(engine.Move{From: parkedKey(owner.ID), To: dueKey, Limit: everything, Score: c.now.UnixMicro()})
	if protocol.IsBatch(owner.ID) {
		c.unset(key, probingField)
		c.setInt(key, resumedField, c.now.UnixMicro())
		c.remind(Timer{Batch: owner.ID}, 0)
		c.event(owner.ID, protocol.Event{Status: protocol.Running})
	} else {
		c.event(owner.ID, protocol.Event{Run: owner.ID, Status: protocol.Running})
	}
	return s.commit(ctx, c)
}

func (c *change) pause(owner string, pause protocol.Pause) {
	c.passGate(owner, protocol.WorkRunning, protocol.WorkPaused)
	c.set(workKey(owner), pauseField, encode(c, pause))
	event := protocol.Event{Status: protocol.Paused, Error: pause.Reason}
	if !protocol.IsBatch(owner) {
		event.Run = owner
	}
	c.event(owner, event)
	c.tell(owner, protocol.Paused, &pause)
}

// passGate changes an owner's gate from what was read.
func (c *change) passGate(owner string, from, to protocol.Lifecycle) {
	c.expect(workKey(owner), gateField, string(from))
	c.set(workKey(owner), gateField, string(to))
	c.unset(workKey(owner), pauseField)
}

// activate and finish move an owner between the two indexes. Retention counts from finish.
func (c *change) activate(owner string) {
	c.remove(finishedKey, owner)
	c.index(activeKey, owner, c.now)
}

func (c *change) finish(owner string) {
	c.remove(activeKey, owner)
	c.index(finishedKey, owner, c.now)
}
