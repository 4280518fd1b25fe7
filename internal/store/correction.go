package store

import (
	"context"
	"slices"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Corrected applies the run's corrections to its vars. A run that has not answered has nothing to correct.
func (r *Run) Corrected(vars protocol.Vars) (protocol.Vars, protocol.Corrections) {
	if !r.State.Status.Answered() {
		return vars, nil
	}
	return r.Corrections.Apply(vars)
}

// Correct replaces the corrections of an answered run that is no reference, and fails the change if the run has changed
// since it was read. The run's comment is staged again, since it quotes the result.
func (s *Store) Correct(ctx context.Context, begun *txn.Change, run *Run, corrections protocol.Corrections) error {
	c := &change{Change: begun}
	c.revise(run.ID, run.Stored.Text(revisionField))
	txn.SetJSON(c.Change, workKey(run.ID), correctionsField, corrections)
	if run.Batch != "" && !run.Kept {
		c.expectLifecycle(run.Batch, run.Work.Lifecycle)
		c.Count(workKey(run.Batch), correctedField, 1)
	}
	return s.stage(ctx, c, slices.DeleteFunc(run.writes(), func(w Staged) bool { return w.Kind != protocol.WriteTicket || !run.Comment }))
}

// correct gives a new run the corrections that stand for its ticket.
func (c *change) correct(run string, corrections protocol.Corrections) {
	if len(corrections) > 0 {
		txn.SetJSON(c.Change, workKey(run), correctionsField, corrections)
	}
}
