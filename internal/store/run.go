package store

import (
	"context"
	"maps"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Run is all that is stored about a run except its transcripts.
type Run struct {
	protocol.Run
	// Work is the run's batch, or else the run itself.
	Work   Work
	State  protocol.RunState
	Steps  map[string]protocol.StepState
	Input  string
	Ticket *protocol.Ticket
	// Results holds the results that workers have saved and that are not yet applied.
	Results map[string]protocol.Result
	// Admitted is false while the run waits for a slot under its batch's concurrency limit.
	Admitted bool
	// Stalled is set while the run waits only for a person. It then takes no slot.
	Stalled bool
	// Change is the state of the run's checkout.
	Change protocol.Change
	// Corrections were made on this run, or stood for its ticket when its batch was submitted.
	Corrections protocol.Corrections
	// Kept marks a run whose batch has been deleted. The run stays while later batches refer to it.
	Kept bool
	// Stored is the run's hash, for the packages that keep a field of their own in it.
	Stored *txn.Fields

	jobs     map[string]storedJob
	hasTimer bool
	// source is nil unless the run is a reference.
	source *source
	// listed holds the kinds of the run's writes that are staged.
	listed []protocol.WriteKind
	// finisher and finishing are set by Lease.FinishedRun: the lease, and the writes that save its result.
	finisher  *Lease
	finishing *change
}

// Job returns a step's job. Its Phase is empty if there is none.
func (r *Run) Job(step string) Job { return r.jobs[step].Job }

// Busy counts the run's jobs that are leased, or whose results are not yet applied.
func (r *Run) Busy() (busy int64) {
	for _, job := range r.jobs {
		busy += job.busy()
	}
	return busy
}

// Spend sums the run's calls, over all retries.
func (r *Run) Spend() protocol.Spend { return ledger.Spend(r.Stored, "") }

// StepSpend sums one step's calls.
func (r *Run) StepSpend(step string) protocol.Spend {
	return ledger.Spend(r.Stored, stepSpendPrefix(step))
}

// Skills names the skills that a step's latest finished attempt had.
func (r *Run) Skills(step string) []string {
	if r.Steps[step].Status == "" {
		return nil
	}
	return txn.Decode[[]string](r.Stored, stepSkillsField+step)
}

// Ref names a batch's run as the source of a result.
func (r *Run) Ref() protocol.ResultRef {
	return protocol.ResultRef{Batch: r.Batch, Run: r.ID, At: r.CreatedAt}
}

// Turn describes a chat's run as a turn, without its answer.
func (r *Run) Turn() protocol.Turn {
	turn := protocol.Turn{Run: r.ID, Text: r.Input, User: r.User, Status: r.State.Status, At: r.CreatedAt}
	if r.Recall == nil {
		turn.Pipeline = r.Pipeline
	}
	return turn
}

// ExpectUnchanged fails a change if the run has been revised since it was read.
func (r *Run) ExpectUnchanged(c *txn.Change) {
	c.Expect(workKey(r.ID), revisionField, r.Stored.Text(revisionField))
	if r.IsReference() {
		r.ExpectExists(c)
	}
}

// ExpectExists fails a change if the run has been deleted since it was read.
func (r *Run) ExpectExists(c *txn.Change) {
	field := recordField
	if r.IsReference() {
		field = referenceField
	}
	c.Expect(workKey(r.ID), field, r.Stored.Text(field))
}

// ReplaceField sets a field of the run's hash, and fails the change unless the field has the old value.
func (r *Run) ReplaceField(c *txn.Change, field, old, value string) {
	c.Expect(workKey(r.ID), field, old)
	c.Set(workKey(r.ID), field, value)
}

// Run reads one run.
func (s *Store) Run(ctx context.Context, id string) (*Run, error) {
	if protocol.IsRun(id) {
		if runs, err := s.Runs(ctx, []string{id}); err != nil {
			return nil, err
		} else if len(runs) > 0 {
			return runs[0], nil
		}
	}
	return nil, protocol.NoSuchRun(id)
}

// RunOf reads a run that is to be advanced and whose work the caller knows, in one trip where Run needs two.
func (s *Store) RunOf(ctx context.Context, work, id string) (*Run, error) {
	if !protocol.IsBatch(work) {
		return s.Run(ctx, id)
	}
	reading, err := s.DB.Read(ctx, engine.Hash{Key: workKey(id)}, engine.Score{Key: timersKey, Member: id},
		workQuery(work), engine.Score{Key: admissionKey(work), Member: id})
	if err != nil {
		return nil, err
	}
	run := decodeRun(id, txn.FieldsOf(reading.Answers[0]), reading.Now)
	run.hasTimer, run.Admitted = len(reading.Answers[1].Members) > 0, len(reading.Answers[3].Members) == 0
	run.Work = decodeWork(work, txn.FieldsOf(reading.Answers[2]), reading.Now)
	if run.Stored.Err == nil && (run.Batch != work || !run.Work.Lifecycle.Visible()) {
		return nil, protocol.NoSuchRun(id)
	}
	return run, run.Stored.Err
}

// LatestRuns reads a page of a team's runs that have started, newest first. Some may be damaged.
func (s *Store) LatestRuns(ctx context.Context, team string, page protocol.Page) ([]*Run, error) {
	ids, err := s.DB.Members(ctx, engine.Range{Key: txn.TeamKey(runsKey, team), Offset: page.Offset, Limit: page.Limit, Descending: true})
	if err != nil {
		return nil, err
	}
	return s.RunsToList(ctx, ids)
}

// TicketRunIDs lists a team's latest runs on the ticket with a key, newest first.
func (s *Store) TicketRunIDs(ctx context.Context, team, key string, limit int) ([]string, error) {
	return s.DB.Members(ctx, engine.Range{Key: txn.TeamKey(ticketRunsKey(key), team), Limit: limit, Descending: true})
}

// Runs reads runs in order, and leaves out those that do not exist.
func (s *Store) Runs(ctx context.Context, ids []string) ([]*Run, error) {
	runs, err := s.RunsToList(ctx, ids)
	for _, run := range runs {
		if err := run.Damage(); err != nil {
			return nil, err
		}
	}
	return runs, err
}

// readRuns gives a run for each id, even if it is missing, damaged, or in a batch that users do not see.
func (s *Store) readRuns(ctx context.Context, ids []string) (runs []*Run, _ error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var queries []engine.Query
	for _, id := range ids {
		queries = append(queries, engine.Hash{Key: workKey(id)}, engine.Score{Key: timersKey, Member: id})
	}
	err := txn.Retrying(func() error {
		reading, err := s.DB.Read(ctx, queries...)
		if err != nil {
			return err
		}
		runs = make([]*Run, len(ids))
		for i, id := range ids {
			runs[i] = decodeRun(id, txn.FieldsOf(reading.Answers[2*i]), reading.Now)
			runs[i].hasTimer = len(reading.Answers[2*i+1].Members) > 0
		}
		return s.resolve(ctx, runs)
	})
	return runs, err
}

// readStandings gives runs the state of their batches, and says which of their writes are staged. Both are a little later than
// the runs' own state. This is safe, because each change that ends a run's admission also revises the run, and because
// a write's record is read again together with its place in the list.
func (s *Store) readStandings(ctx context.Context, runs []*Run) error {
	var queries []engine.Query
	var readers []func(engine.Answer, time.Time)
	ask := func(query engine.Query, read func(engine.Answer, time.Time)) {
		queries, readers = append(queries, query), append(readers, read)
	}
	batches := map[string]Work{}
	for _, run := range runs {
		if _, asked := batches[run.Batch]; !asked && run.Batch != "" {
			batches[run.Batch] = Work{}
			ask(workQuery(run.Batch), func(a engine.Answer, now time.Time) { batches[run.Batch] = decodeWork(run.Batch, txn.FieldsOf(a), now) })
		}
		if run.Batch != "" && !run.State.Status.Ended() {
			ask(engine.Score{Key: admissionKey(run.Batch), Member: run.ID}, func(a engine.Answer, _ time.Time) { run.Admitted = len(a.Members) == 0 })
		}
		for _, write := range run.writes() {
			if !run.State.Status.Answered() {
				break
			}
			ask(engine.Hash{Key: workKey(run.ID), Fields: []string{write.RecordField()}}, func(a engine.Answer, _ time.Time) { maps.Copy(run.Stored.Values, a.Fields) })
			ask(engine.Score{Key: stagedKey, Member: write.name()}, func(a engine.Answer, _ time.Time) {
				if len(a.Members) > 0 {
					run.listed = append(run.listed, write.Kind)
				}
			})
		}
	}
	if len(queries) == 0 {
		return nil
	}
	reading, err := s.DB.Read(ctx, queries...)
	for i, answer := range reading.Answers {
		readers[i](answer, reading.Now)
	}
	for _, run := range runs {
		if run.Kept {
			run.Work = Work{ID: run.Batch, Lifecycle: protocol.WorkEnded, Now: reading.Now}
		} else if run.Batch != "" {
			run.Work = batches[run.Batch]
		}
	}
	return err
}

// decodeRun gives Work and Admitted the values of a single run.
func decodeRun(id string, f *txn.Fields, now time.Time) *Run {
	run := &Run{
		Run: txn.Decode[protocol.Run](f, recordField), State: txn.Decode[protocol.RunState](f, stateField),
		Input: f.Text(inputField), Ticket: txn.Decode[*protocol.Ticket](f, ticketField),
		Steps: map[string]protocol.StepState{}, Results: map[string]protocol.Result{},
		Change: latestChange(f), Admitted: true, Stalled: f.Text(stalledField) != "", Stored: f, jobs: map[string]storedJob{},
		Corrections: txn.Decode[protocol.Corrections](f, correctionsField), Kept: f.Text(keptField) != "",
	}
	run.ID, run.Work = id, decodeWork(id, f, now)
	for name := range f.Values {
		kind, step, _ := strings.Cut(name, ":")
		switch kind + ":" {
		case stepField:
			run.Steps[step] = txn.Decode[protocol.StepState](f, name)
		case resultField:
			run.Results[step] = txn.Decode[protocol.Result](f, name)
		case jobField:
			run.jobs[step] = decodeJob(JobID{Run: run.ID, Step: step}, run.WorkID(), f)
		}
	}
	return run
}
