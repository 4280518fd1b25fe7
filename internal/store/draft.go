package store

import (
	"context"
	"strings"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// attemptDraft is a draft and the attempt that wrote it.
type attemptDraft struct {
	protocol.Draft
	Attempt int `json:"attempt"`
}

// Draft returns what a step wants written to the ticket. Only the draft of the attempt that answered counts.
func (r *Run) Draft(step string) protocol.Draft {
	draft, state := txn.Decode[attemptDraft](r.Stored, draftField+step), r.Steps[step]
	if !state.Status.Answered() || draft.Attempt != state.Attempts {
		return protocol.Draft{}
	}
	return draft.Draft
}

func (r *Run) hasDrafts() bool {
	for name := range r.Stored.Values {
		if strings.HasPrefix(name, draftField) {
			return true
		}
	}
	return false
}

// stage lists an answered run that may have something to write to its ticket.
func (c *change) stage(run protocol.Run, hasDrafts bool) {
	if !run.DryRun && (run.Comment || hasDrafts) {
		c.List(stagedKey, run.Team, run.ID, c.Now)
	}
}

// StagedRuns reads a page of a team's staged runs, oldest first. The count includes listed runs that no longer exist.
func (s *Store) StagedRuns(ctx context.Context, team string, page protocol.Page) (runs []*Run, listed int, err error) {
	ids, err := s.DB.Members(ctx, engine.Range{Key: txn.TeamKey(stagedKey, team), Offset: page.Offset, Limit: page.Limit})
	if err == nil {
		runs, err = s.Runs(ctx, ids)
	}
	return runs, len(ids), err
}

// Unstage takes a run with nothing left to apply off the list, unless the run has changed since it was read.
func (s *Store) Unstage(ctx context.Context, run *Run) error {
	c := txn.NewChange(run.Work.Now)
	run.ExpectUnchanged(c)
	c.Unlist(stagedKey, run.Team, run.ID)
	return txn.IgnoreConflict(s.DB.Commit(ctx, c))
}
