package store

import (
	"context"
	"strings"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// Run is all that is stored about a run but its transcripts, from one state of the store.
type Run struct {
	protocol.Run
	Work   Work
	State  protocol.RunState
	Steps  map[string]protocol.StepState
	Input  string
	Ticket *protocol.Ticket
	// Results holds the results that workers have saved and the run has not taken in.
	Results map[string]protocol.Result
	// Admitted is false while the run waits for a place in its batch's window.
	Admitted bool
	// Stalled is set while the run waits only for a person. It then has no place in the window.
	Stalled bool

	jobs     map[string]storedJob
	stored   *fields
	reminded bool
}

// Job returns a step's job; its Phase is empty if there is none.
func (r *Run) Job(step string) Job { return r.jobs[step].Job }

// Busy counts the run's jobs as Work.Busy does its owner's.
func (r *Run) Busy() (busy int64) {
	for _, job := range r.jobs {
		busy += job.busy()
	}
	return busy
}

// Spend sums the run's calls, over all retries.
func (r *Run) Spend() protocol.Spend { return r.stored.spend("") }

// StepSpend sums one step's calls.
func (r *Run) StepSpend(step string) protocol.Spend { return r.stored.spend(stepSpendPrefix(step)) }

func notFound(kind, id string) error {
	list := "batch list"
	if kind == "run" {
		list = "run list"
	}
	return protocol.Refuse(protocol.NotFound, "there is no %s %.40q; `agentfleet %s` shows those that exist", kind, id, list)
}

// Run reads one run.
func (s *Store) Run(ctx context.Context, id string) (*Run, error) {
	if protocol.IsBatch(id) {
		return nil, protocol.Refuse(protocol.NotFound, "%s is a batch, not a run; use `agentfleet batch` for it", id)
	}
	if !protocol.IsRun(id) {
		return nil, notFound("run", id)
	}
	runs, err := s.Runs(ctx, []string{id})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, notFound("run", id)
	}
	return runs[0], nil
}

// LatestRuns reads a page of the runs that have started, newest first.
func (s *Store) LatestRuns(ctx context.Context, page protocol.Page) ([]*Run, error) {
	ids, err := s.readRange(ctx, engine.Range{Key: runsKey, Offset: page.Offset, Limit: page.Limit, Descending: true})
	if err != nil {
		return nil, err
	}
	return s.Runs(ctx, ids)
}

// TicketRuns reads the latest runs on the ticket with a key, newest first.
func (s *Store) TicketRuns(ctx context.Context, key string, limit int) ([]*Run, error) {
	ids, err := s.readRange(ctx, engine.Range{Key: ticketRunsKey(key), Limit: limit, Descending: true})
	if err != nil {
		return nil, err
	}
	return s.Runs(ctx, ids)
}

// Runs reads runs in order, leaving out those that do not exist.
func (s *Store) Runs(ctx context.Context, ids []string) ([]*Run, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	const queriesPerRun = 4
	queries := make([]engine.Query, 0, queriesPerRun*len(ids))
	for _, id := range ids {
		queries = append(queries, engine.Hash{Key: workKey(id)}, ownerQuery(ownerOf(id)),
			engine.Score{Key: waitingKey(ownerOf(id)), Member: id}, engine.Score{Key: dueKey, Member: id})
	}
	reading, err := s.read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	runs := make([]*Run, 0, len(ids))
	for i, id := range ids {
		answers := reading.Answers[queriesPerRun*i:]
		run := decodeRun(id, fieldsOf(answers[0]))
		run.Work = decodeOwner(ownerOf(id), fieldsOf(answers[1]), reading.Now)
		run.Admitted, run.reminded = len(answers[2].Members) == 0, len(answers[3].Members) > 0
		if run.stored.err != nil {
			return nil, run.stored.err
		}
		if run.ID != "" && run.Work.Lifecycle.Visible() {
			runs = append(runs, run)
		}
	}
	return runs, nil
}

func decodeRun(id string, f *fields) *Run {
	run := &Run{
		Run: decode[protocol.Run](f, recordField), State: decode[protocol.RunState](f, stateField),
		Input: f.text(inputField), Ticket: decode[*protocol.Ticket](f, ticketField),
		Steps: map[string]protocol.StepState{}, Results: map[string]protocol.Result{},
		Stalled: f.text(stalledField) != "", jobs: map[string]storedJob{}, stored: f,
	}
	for name := range f.values {
		kind, step, _ := strings.Cut(name, ":")
		switch kind + ":" {
		case stepField:
			run.Steps[step] = decode[protocol.StepState](f, name)
		case resultField:
			run.Results[step] = decode[protocol.Result](f, name)
		case jobField:
			run.jobs[step] = decodeJob(JobID{Run: id, Step: step}, f)
		}
	}
	return run
}

// Transcript returns all that a step said and paid for.
func (s *Store) Transcript(ctx context.Context, job JobID) ([]protocol.Entry, error) {
	reading, err := s.read(ctx, engine.List{Key: transcriptKey(job), Stop: -1})
	if err != nil {
		return nil, err
	}
	return decodeList[protocol.Entry](reading.Answers[0].Items)
}
