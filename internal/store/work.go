package store

import (
	"context"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Work is a batch or a single run: the unit that has a cap, and that can be paused or cancelled.
type Work struct {
	ID         string
	Lifecycle  protocol.Lifecycle
	Pause      *protocol.Pause
	Cap        protocol.Money
	CapChanges []protocol.CapChange
	// Held is reserved for calls in flight.
	Spent, Held protocol.Money
	// Overrun is the most that one of its calls cost above its worst case.
	Overrun protocol.Money
	// Busy counts the jobs that are leased, or whose results are not yet applied.
	Busy int64
	// Stalled counts the runs that wait only for a person.
	Stalled int
	// Waiting is what one of its jobs waits for in a wait queue, if any job does.
	Waiting string
	// Calls counts the model calls in flight, and LastCallAt is when the latest began.
	Calls      int64
	LastCallAt time.Time
	// FlexCalls counts the flex calls in flight, and LastFlexAt is when the latest began.
	FlexCalls  int64
	LastFlexAt time.Time
	// Awaited is nil unless the work has batched calls.
	Awaited *protocol.Awaited
	// NewResults is set while a batch has results that no overview has been started on.
	NewResults bool
	// OverviewIntents counts the writes that a batch's overview has begun.
	OverviewIntents int64
	// Now is the store's time at the reading.
	Now time.Time
}

func workQuery(id string) engine.Hash {
	return engine.Hash{Key: workKey(id), Fields: []string{
		lifecycleField, pauseField, busyField, stalledRunsField, enqueuedField, lastWaitField, ownOverrunField, newResultsField,
		overviewIntentsField, accounts.CapField, accounts.CapSpentField, accounts.CapHeldField, accounts.CapChangesField,
		batchedCallsField, batchedHeldField, awaitedField, callsField, lastCallField, flexCallsField, lastFlexField,
	}}
}

func decodeWork(id string, f *txn.Fields, now time.Time) Work {
	work := Work{
		ID: id, Lifecycle: lifecycleIn(f), Pause: txn.Decode[*protocol.Pause](f, pauseField),
		Cap: f.Money(accounts.CapField), Spent: f.Money(accounts.CapSpentField), Held: f.Money(accounts.CapHeldField),
		Overrun: f.Money(ownOverrunField), Busy: f.Int(busyField), Stalled: int(f.Int(stalledRunsField)), Now: now,
		NewResults: f.Text(newResultsField) != "", OverviewIntents: f.Int(overviewIntentsField), CapChanges: accounts.CapChanges(f),
		Calls: f.Int(callsField), LastCallAt: f.Time(lastCallField), FlexCalls: f.Int(flexCallsField), LastFlexAt: f.Time(lastFlexField),
	}
	if f.Int(enqueuedField) > 0 {
		work.Waiting = f.Text(lastWaitField)
	}
	if calls := f.Int(batchedCallsField); calls > 0 {
		work.Awaited = new(txn.Decode[protocol.Awaited](f, awaitedField))
		work.Awaited.Of, work.Awaited.Calls, work.Awaited.Held = id, int(calls), f.Money(batchedHeldField)
	}
	return work
}

func lifecycleIn(f *txn.Fields) protocol.Lifecycle { return protocol.Lifecycle(f.Text(lifecycleField)) }

func (s *Store) lifecycle(ctx context.Context, work string) (protocol.Lifecycle, error) {
	f, _, err := s.DB.Hash(ctx, workKey(work), lifecycleField)
	return lifecycleIn(f), err
}

// Activity is unfinished work, with the counts of its jobs and tickets.
type Activity struct {
	Work
	// Jobs counts the jobs in each state of telemetry.OpenSteps.
	Jobs map[string]int64
	// Pipeline and Tickets are a batch's. The tickets that have not ended count as pending.
	Pipeline string
	Tickets  map[protocol.Status]int64
}

// OnlyAsks reports whether all that is left of the work waits for a person.
func (a Activity) OnlyAsks() bool { return int64(a.Stalled) >= max(a.Tickets[protocol.Pending], 1) }

// Activity reads the batches and single runs that have not finished, oldest first, with the store's time. It fails at
// once if the store is unavailable.
func (s *Store) Activity(ctx context.Context) ([]Activity, time.Time, error) {
	return readActivity(ctx, s.DB.Engine.Read)
}

// ActiveWork reads the batches and single runs that have not finished, oldest first. It leaves out running work
// that waits only for a person, since such work can spend nothing.
func (s *Store) ActiveWork(ctx context.Context) (active []Work, _ error) {
	all, _, err := readActivity(ctx, s.DB.Read)
	for _, work := range all {
		if work.Lifecycle != protocol.WorkRunning || !work.OnlyAsks() {
			active = append(active, work.Work)
		}
	}
	return active, err
}

func readActivity(ctx context.Context, read func(context.Context, ...engine.Query) (engine.Reading, error)) ([]Activity, time.Time, error) {
	listed, err := read(ctx, engine.Range{Key: activeKey, Limit: txn.All})
	if err != nil || len(listed.Answers[0].Members) == 0 {
		return nil, listed.Now, err
	}
	var queries []engine.Query
	for _, member := range listed.Answers[0].Members {
		query := workQuery(member.Name)
		query.Fields = append(query.Fields, pipelineField)
		for _, state := range telemetry.OpenSteps.Last {
			query.Fields = append(query.Fields, jobsField+state)
		}
		for _, status := range telemetry.Runs.Last {
			query.Fields = append(query.Fields, countField+status)
		}
		queries = append(queries, query, engine.Size{Key: openKey(member.Name)})
	}
	reading, err := read(ctx, queries...)
	if err != nil {
		return nil, time.Time{}, err
	}
	var all []Activity
	for i, member := range listed.Answers[0].Members {
		f := txn.FieldsOf(reading.Answers[2*i])
		tickets := map[protocol.Status]int64{protocol.Pending: reading.Answers[2*i+1].Size}
		for _, status := range telemetry.Runs.Last {
			tickets[protocol.Status(status)] = f.Int(countField + status)
		}
		all = append(all, Activity{Work: decodeWork(member.Name, f, reading.Now), Jobs: jobCounts(f), Pipeline: f.Text(pipelineField), Tickets: tickets})
	}
	return all, reading.Now, nil
}

func jobCounts(work *txn.Fields) map[string]int64 {
	counts := map[string]int64{}
	for _, state := range telemetry.OpenSteps.Last {
		counts[state] = work.Int(jobsField + state)
	}
	return counts
}

// Origin reads what started a batch or a single run.
func (s *Store) Origin(ctx context.Context, work string) (protocol.Origin, error) {
	f, _, err := s.DB.Hash(ctx, workKey(work), recordField, referenceField)
	if f.Text(recordField) == "" && f.Text(referenceField) != "" {
		return s.Origin(ctx, protocol.BatchOf(work))
	}
	return txn.Decode[protocol.Origin](f, recordField), err
}

// Pause stops new claims and calls. Calls in flight finish and are saved.
func (s *Store) Pause(ctx context.Context, work Work, pause protocol.Pause) error {
	c := newChange(work.Now)
	c.pause(work.ID, pause)
	return s.commit(ctx, c)
}

// Resume lifts a pause, if there is one, and sets the cap in a user's name. A new cap must cover what is spent and held.
func (s *Store) Resume(ctx context.Context, work Work, maxCost protocol.Money, by string) error {
	return s.ResumeAll(ctx, by, Resumption{work, maxCost})
}

// Resumption is work as it was read, with the cap that it is to have.
type Resumption struct {
	Work
	MaxCost protocol.Money
}

// ResumeAll is Resume for several batches, in one transaction, so that the sum of the caps is never higher
// than asked. Work that has ended only gets its cap.
func (s *Store) ResumeAll(ctx context.Context, by string, works ...Resumption) error {
	c := newChange(works[0].Now)
	c.Replicated = true
	for _, work := range works {
		if work.Lifecycle == protocol.WorkEnded {
			c.expectLifecycle(work.ID, work.Lifecycle)
		} else {
			c.resume(work.Work)
		}
		if work.MaxCost != work.Cap {
			accounts.ChangeCap(c.Change, workKey(work.ID), work.CapChanges, protocol.CapChange{From: work.Cap, To: work.MaxCost, By: by})
		} else if len(works) > 1 {
			accounts.Cap(workKey(work.ID)).ExpectLimit(c.Change, work.Cap)
		}
	}
	return s.commit(ctx, c)
}

func (c *change) resume(work Work) {
	key := workKey(work.ID)
	c.transition(work.ID, work.Lifecycle, protocol.WorkRunning)
	c.Unset(key, allowanceField)
	c.Write(engine.Move{From: parkedKey(work.ID), To: timersKey, Limit: txn.All, Score: c.Now.UnixMicro()})
	if protocol.IsBatch(work.ID) {
		c.Unset(key, probingField)
		c.SetTime(key, resumedField, c.Now)
		c.setTimer(Timer{Batch: work.ID}, 0)
	}
	c.addWorkEvent(work.ID, protocol.Event{Status: protocol.Running})
}

func (c *change) pause(work string, pause protocol.Pause) {
	c.transition(work, protocol.WorkRunning, protocol.WorkPaused)
	txn.SetJSON(c.Change, workKey(work), pauseField, pause)
	c.addWorkEvent(work, protocol.Event{Status: protocol.Paused, Error: pause.Reason})
	// PauseUnserved emits no event, because the server resumes such a batch at start-up, before it delivers events.
	if protocol.IsBatch(work) && pause.Cause != protocol.PauseUnserved {
		c.emit(work, protocol.Paused, &pause)
	}
}

// emit has the commit put a batch event in the outbox, if this process keeps such events.
func (c *change) emit(batch string, status protocol.Status, pause *protocol.Pause) {
	c.batchEvent = &protocol.BatchEvent{Batch: batch, Status: status, Pause: pause}
}

func (c *change) expectLifecycle(work string, lifecycle protocol.Lifecycle) {
	c.Expect(workKey(work), lifecycleField, string(lifecycle))
}

// transition changes the work's lifecycle from the state that was read.
func (c *change) transition(work string, from, to protocol.Lifecycle) {
	c.expectLifecycle(work, from)
	c.Set(workKey(work), lifecycleField, string(to))
	c.Unset(workKey(work), pauseField)
}

// activate lists the work as unfinished.
func (c *change) activate(work string) {
	c.Remove(finishedKey, work)
	c.Index(activeKey, work, c.Now)
}

// retire lists the work as finished, which starts its time of retention.
func (c *change) retire(work string) {
	c.Remove(activeKey, work)
	c.Index(finishedKey, work, c.Now)
}
