package store

import (
	"context"
	"maps"
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// LastResults reads a team's latest completed run of each subject under the definitions. For a subject that has none, it
// reads the latest under any others. So a trial with another model does not replace the usual scan's results.
func (s *Store) LastResults(ctx context.Context, team string, subjects []string, definitions string) (map[string]*Run, error) {
	last, err := s.latestIn(ctx, subjects, func(subject string) string { return resultsKey(team, subject) })
	if err != nil {
		return nil, err
	}
	unlike := slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool {
		return last[subject] == nil || last[subject].Scan.Definitions == definitions
	})
	like, err := s.latestIn(ctx, unlike, func(subject string) string { return likeResultsKey(team, subject, definitions) })
	maps.Copy(last, like)
	return last, err
}

// latestIn reads, for each subject that has one, the completed run of the latest batch in the subject's set.
func (s *Store) latestIn(ctx context.Context, subjects []string, key func(subject string) string) (map[string]*Run, error) {
	last := map[string]*Run{}
	// A further round is needed only where the latest run's batch is still loading or is being deleted, or where that run is damaged.
	for offset := 0; len(subjects) > 0; offset++ {
		queries := make([]engine.Query, len(subjects))
		for i, subject := range subjects {
			queries[i] = engine.Range{Key: key(subject), Offset: offset, Limit: 1, Descending: true}
		}
		reading, err := s.DB.Read(ctx, queries...)
		if err != nil {
			return nil, err
		}
		var listed, ids []string
		for i, answer := range reading.Answers {
			if len(answer.Members) > 0 {
				listed, ids = append(listed, subjects[i]), append(ids, answer.Members[0].Name)
			}
		}
		runs, err := s.RunsToList(ctx, ids)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if run.Damage() == nil && run.State.Status == protocol.Completed {
				last[run.Scan.Subject] = run
			}
		}
		subjects = slices.DeleteFunc(listed, func(subject string) bool { return last[subject] != nil })
	}
	return last, nil
}

// Saved is what the cache, reused results and economy have saved the batch.
func (b *Batch) Saved() protocol.Savings { return ledger.Savings(b.stored) }

// Saved is what the cache and economy have saved a single run. The savings of a batch's runs are counted only on the batch.
func (r *Run) Saved() protocol.Savings { return ledger.Savings(r.Stored) }

// Reuse appends a ticket that takes an earlier run's result. The ticket has the corrections that stand for it now.
func (l *Load) Reuse(ctx context.Context, ticket protocol.Ticket, scan *protocol.Scan, earlier *Run, corrections protocol.Corrections) error {
	run := l.nextRun(ticket, scan)
	l.chunk.correct(run.ID, corrections)
	// Other corrections make other findings, so only a copy can say what the findings were before.
	corrected := txn.Encode(l.chunk.Change, corrections) != txn.Encode(l.chunk.Change, earlier.Corrections)
	size, err := l.store.reuse(ctx, l.chunk, run, &ticket, earlier, corrected)
	if err != nil {
		return err
	}
	for _, write := range (&Run{Run: run, Change: earlier.Change, Stored: earlier.Stored}).writes() {
		write.List(l.chunk.Change, l.chunk.Now)
	}
	l.reused, l.bytes = l.reused+1, l.bytes+size
	l.chunk.Count(workKey(run.Batch), countField+string(protocol.Completed), 1)
	l.chunk.Count(workKey(run.Batch), reusedField, 1)
	return l.added(ctx)
}

// reuse creates a run with an earlier run's result, and returns its size. The run is a reference if it can be, unless
// asCopy is set. Neither form has the transcripts or the spend.
func (s *Store) reuse(ctx context.Context, c *change, run protocol.Run, ticket *protocol.Ticket, earlier *Run, asCopy bool) (size int, _ error) {
	run.Attached = earlier.Attached
	state := reusedState(run, earlier)
	ledger.CountReuse(c.Change, workKey(run.Batch), state.ReusedCost)
	c.listResult(run)
	if ref, fits := c.referenceTo(earlier, ticket); fits && !asCopy {
		ref.Previous, ref.PreviousAt = earlier.ID, earlier.CreatedAt.UnixMilli()
		c.refer(run.ID, ref, earlier)
		c.listTicketRun(run)
		return 0, nil
	}
	// A copy keeps the run that has the transcripts. Keeping the copy before it would keep every night's copy for ever.
	c.refer(run.ID, reference{Source: state.ReusedFrom.Run}, earlier)
	size, err := s.copyResult(ctx, c, run.ID, earlier)
	return size + c.createRun(run, state, ticket), err
}

// ReplacePrevious has some more of a batch's reused results take the place of the previous ones, in the lists of results and
// of staged writes. A batch that is still loading must replace nothing, since it may yet be dropped.
func (s *Store) ReplacePrevious(ctx context.Context, batch *Batch) error {
	c, key, next := newChange(batch.Work.Now), workKey(batch.ID), batch.stored.Int(replacingField)
	var writes []Staged
	for run, err := range s.TicketRuns(ctx, batch, protocol.Page{Offset: int(next) - 1, Limit: chunkTickets}) {
		if run == nil {
			return err
		}
		if run.State.ReusedFrom.Run != "" {
			writes = append(writes, run.writes()...)
		}
		if run.IsReference() && run.Scan != nil && run.Scan.Previous.Run != run.source.id {
			c.unlistPrevious(run.Run)
		}
	}
	c.expectLifecycle(batch.ID, batch.Work.Lifecycle)
	c.Expect(key, replacingField, batch.stored.Text(replacingField))
	if next += chunkTickets; next > int64(batch.Counts.Total) {
		c.Unset(key, replacingField)
	} else {
		c.SetInt(key, replacingField, next)
	}
	if err := s.replaceOlder(ctx, c, writes); err != nil {
		return err
	}
	return s.commit(ctx, c)
}

// unlistPrevious takes the reference before a run off the lists, so that they do not grow with each night.
func (c *change) unlistPrevious(run protocol.Run) {
	if !run.DryRun {
		run.ID = run.Scan.Previous.Run
		c.unlistResult(run)
		c.Unlist(ticketRunsKey(run.Key), run.Team, run.ID)
	}
}

// LastRuns reads a team's latest run on each ticket that has one, by key.
func (s *Store) LastRuns(ctx context.Context, team string, keys []string) (map[string]*Run, error) {
	if len(keys) == 0 {
		return map[string]*Run{}, nil
	}
	queries := make([]engine.Query, len(keys))
	for i, key := range keys {
		queries[i] = engine.Range{Key: txn.TeamKey(ticketRunsKey(key), team), Limit: 1, Descending: true}
	}
	reading, err := s.DB.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, answer := range reading.Answers {
		for _, member := range answer.Members {
			ids = append(ids, member.Name)
		}
	}
	runs, err := s.RunsToList(ctx, ids)
	last := map[string]*Run{}
	for _, run := range runs {
		if run.Damage() == nil {
			last[run.Key] = run
		}
	}
	return last, err
}

// listResult makes a completed run the one that later scans find. A batch that started earlier and is
// resumed later saw older tickets, so the results are sorted by their batch's start.
func (c *change) listResult(run protocol.Run) {
	if run.Scan != nil && !run.DryRun {
		c.Index(resultsKey(run.Team, run.Scan.Subject), run.ID, run.CreatedAt)
		c.Index(likeResultsKey(run.Team, run.Scan.Subject, run.Scan.Definitions), run.ID, run.CreatedAt)
	}
}

// uncountReuse takes a run that is reopened out of what its batch saved by reusing results.
func (c *change) uncountReuse(run *Run) {
	ledger.CountReuse(c.Change, workKey(run.Batch), -run.State.ReusedCost)
}

func (c *change) unlistResult(run protocol.Run) {
	if run.Scan != nil {
		c.Remove(resultsKey(run.Team, run.Scan.Subject), run.ID)
		c.Remove(likeResultsKey(run.Team, run.Scan.Subject, run.Scan.Definitions), run.ID)
	}
}
