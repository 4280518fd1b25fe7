package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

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
	// A further round is needed only where the latest run's batch is still loading, or is being deleted.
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
		runs, err := s.Runs(ctx, ids)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			if run.State.Status == protocol.Completed {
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

// Reuse appends a ticket that takes an earlier run's result.
func (l *Load) Reuse(ctx context.Context, ticket protocol.Ticket, scan *protocol.Scan, earlier *Run) error {
	run := l.nextRun(ticket, scan)
	run.Attached = earlier.Attached
	size, err := l.store.copyResult(ctx, l.chunk, run, &ticket, earlier)
	if err != nil {
		return err
	}
	l.reused, l.bytes = l.reused+1, l.bytes+size
	l.chunk.Count(workKey(run.Batch), countField+string(protocol.Completed), 1)
	l.chunk.Count(workKey(run.Batch), reusedField, 1)
	return l.added(ctx)
}

// copyResult creates a run with an earlier run's result, and returns its size. The copy outlives that run. The
// transcripts and the spend are not copied.
func (s *Store) copyResult(ctx context.Context, c *change, run protocol.Run, ticket *protocol.Ticket, earlier *Run) (size int, _ error) {
	artifacts, err := s.contentsOf(ctx, earlier, artifactsKey(earlier.ID), len(earlier.Artifacts()))
	if err != nil {
		return 0, err
	}
	patches, err := s.contentsOf(ctx, earlier, patchesKey(earlier.ID), len(changesIn(earlier.Stored)))
	if err != nil {
		return 0, err
	}
	key, source := workKey(run.ID), cmp.Or(earlier.State.ReusedFrom, earlier.Ref())
	// A worst case may never have been billed, so it is no saving.
	spend := earlier.Spend()
	cost := cmp.Or(earlier.State.ReusedCost, spend.Cost-spend.EstimatedCost)
	size = c.createRun(run, protocol.RunState{Status: protocol.Completed, EndedAt: run.CreatedAt, ReusedFrom: source, ReusedCost: cost}, ticket)
	ledger.CountReuse(c.Change, workKey(run.Batch), cost)
	keep := func(key, field, value string) {
		c.Set(key, field, value)
		size += len(value)
	}
	for _, name := range slices.Sorted(maps.Keys(earlier.Steps)) {
		step := earlier.Steps[name]
		step.Worked, step.WorkedBeforeFallback = 0, 0
		keep(key, stepField+name, txn.Encode(c.Change, step))
	}
	for _, field := range slices.Sorted(maps.Keys(earlier.Stored.Values)) {
		if strings.HasPrefix(field, draftField) || strings.HasPrefix(field, artifactField) || strings.HasPrefix(field, stepSkillsField) || field == changesField {
			keep(key, field, earlier.Stored.Text(field))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(artifacts)) {
		keep(artifactsKey(run.ID), name, artifacts[name])
	}
	for _, step := range slices.Sorted(maps.Keys(patches)) {
		keep(patchesKey(run.ID), step, patches[step])
	}
	c.listResult(run)
	c.stage(run, earlier.hasDrafts())
	c.stageChange(run, earlier.Change)
	return size, nil
}

// contentsOf reads a hash that belongs to a run, and in which the run has want fields.
func (s *Store) contentsOf(ctx context.Context, run *Run, key string, want int) (map[string]string, error) {
	if want == 0 {
		return map[string]string{}, nil
	}
	contents, _, err := s.DB.Hash(ctx, key)
	if err == nil && len(contents.Values) < want {
		err = protocol.Refuse(protocol.Unavailable, "the result of %s was deleted while it was being reused; submit the batch again", run.Key)
	}
	return contents.Values, err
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
