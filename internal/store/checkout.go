package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// A run's checkout is stored as a patch on the base commit. Each step keeps its own latest patch, so that restarting a
// step puts the checkout back to where the earlier steps left it.

func changesIn(run *txn.Fields) []protocol.Change {
	return txn.Decode[[]protocol.Change](run, changesField)
}

func latestChange(run *txn.Fields) (latest protocol.Change) {
	if changes := changesIn(run); len(changes) > 0 {
		latest = changes[len(changes)-1]
	}
	return latest
}

// Edit reads the state of a run's checkout together with its content.
func (s *Store) Edit(ctx context.Context, run *Run) (protocol.Edit, error) {
	edit, _, err := s.readEdit(ctx, run.resultID())
	return edit, err
}

func (s *Store) readEdit(ctx context.Context, run string) (edit protocol.Edit, changes *txn.Fields, _ error) {
	reading, err := s.DB.Read(ctx, engine.Hash{Key: workKey(run), Fields: []string{changesField}}, engine.Hash{Key: patchesKey(run)})
	if err != nil {
		return edit, nil, err
	}
	changes, patches := txn.FieldsOf(reading.Answers[0]), txn.FieldsOf(reading.Answers[1])
	edit.Change = latestChange(changes)
	edit.Patch = txn.Decode[protocol.Patch](patches, edit.Step)
	return edit, changes, errors.Join(changes.Err, patches.Err)
}

// Checkout reads the run's checkout, and reports whether this lease's step has edited it. The lease's next edit or check
// is saved only if no other step has saved one since.
func (l *Lease) Checkout(ctx context.Context) (edit protocol.Edit, edited bool, err error) {
	if l.changes, _, err = l.store.DB.Hash(ctx, workKey(l.Run.ID), changesField); err != nil {
		return edit, false, err
	}
	// A tree has only one patch, so the patches are read only after another step has changed the tree.
	if latest := latestChange(l.changes); latest.Tree == l.edit.Tree {
		l.edit.Change, err = latest, l.changes.Err
	} else if edit, l.changes, err = l.store.readEdit(ctx, l.Run.ID); err == nil {
		l.edit = edit
	}
	if err != nil {
		return edit, false, err
	}
	return l.edit, slices.ContainsFunc(changesIn(l.changes), func(change protocol.Change) bool { return change.Step == l.Task.Step }), nil
}

func (l *Lease) saveEdit(c *change, edit protocol.Edit) {
	edit.Step, edit.Steps = l.Task.Step, latestChange(l.changes).Steps
	if !slices.Contains(edit.Steps, edit.Step) {
		edit.Steps = append(edit.Steps, edit.Step)
	}
	c.replaceChanges(l.Run.ID, l.changes, append(withoutSteps(changesIn(l.changes), edit.Step), edit.Change))
	txn.SetJSON(c.Change, patchesKey(l.Run.ID), edit.Step, edit.Patch)
	l.edit = edit
}

// SaveCheck saves a check of the checkout as Checkout read it, with the message that tells the agent of a failure.
// It fails with txn.ErrConflict if another step has changed the checkout since.
func (l *Lease) SaveCheck(ctx context.Context, result protocol.CheckResult, message *protocol.Message) error {
	defer l.lock()()
	c, job, changes := l.change(), l.job.Job, changesIn(l.changes)
	result.At, changes[len(changes)-1].Check = c.Now, &result
	c.replaceChanges(l.Run.ID, l.changes, changes)
	job.Worked, job.Expiries = job.Worked+time.Duration(result.DurationMS)*time.Millisecond, 0
	return l.record(ctx, c, job, protocol.Entry{Check: &result, Message: message})
}

// DropEdits takes back the edits of this lease's step. It fails as SaveCheck does, or with a refusal if another step has built on them.
func (l *Lease) DropEdits(ctx context.Context) error {
	defer l.lock()()
	c := l.change()
	if err := c.dropChanges(l.Run.ID, l.changes, l.Task.Step); err != nil {
		return err
	}
	return l.record(ctx, c, l.job.Job)
}

// dropChanges takes back the edits of steps. It refuses if the patch of a parallel step has them too, since they would be made twice.
func (c *change) dropChanges(run string, stored *txn.Fields, steps ...string) error {
	if stored.Text(changesField) == "" {
		return nil
	}
	kept := withoutSteps(changesIn(stored), steps...)
	for _, other := range kept {
		if i := slices.IndexFunc(other.Steps, func(step string) bool { return slices.Contains(steps, step) }); i >= 0 {
			return protocol.Refuse(protocol.Conflict, "the edits of step %s cannot be taken back alone, since step %s has built on them; run again from their group",
				other.Steps[i], other.Step)
		}
	}
	c.replaceChanges(run, stored, kept)
	c.Unset(patchesKey(run), steps...)
	return nil
}

func (c *change) replaceChanges(run string, stored *txn.Fields, changes []protocol.Change) {
	c.Expect(workKey(run), changesField, stored.Text(changesField))
	txn.SetJSON(c.Change, workKey(run), changesField, changes)
}

func withoutSteps(changes []protocol.Change, steps ...string) []protocol.Change {
	return slices.DeleteFunc(changes, func(change protocol.Change) bool { return slices.Contains(steps, change.Step) })
}
