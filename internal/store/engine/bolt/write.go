package bolt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/local"
)

// groupWrites limits a group. At this size, the fsync is already a small part of the first caller's wait.
const groupWrites = 4096

// commit is one caller's transaction on its way through the writer.
type commit struct {
	txn     engine.Txn
	outcome engine.Outcome
	err     error
	done    chan struct{}
}

// write is the only writer. The commits that arrive during one fsync share the next fsync, so a single commit does not
// wait and many commits cost little more than one.
func (e *Engine) write() {
	for {
		select {
		case <-e.stopped:
			return
		case compact := <-e.compactions:
			compact()
		case first := <-e.commits:
			group := e.gather(first)
			err := context.Cause(e.broken)
			if err == nil {
				err = e.writeFailure(guard(func() error { return e.apply(group) }))
			}
			for _, c := range group {
				if err != nil {
					c.outcome, c.err = engine.Outcome{}, err
				}
				close(c.done)
			}
		}
	}
}

func (e *Engine) gather(first *commit) []*commit {
	group := []*commit{first}
	for writes := len(first.txn.Writes); writes < groupWrites; {
		select {
		case c := <-e.commits:
			group = append(group, c)
			writes += len(c.txn.Writes)
		default:
			return group
		}
	}
	return group
}

// apply runs a group as one bbolt transaction. An error cancels every outcome in the group, even refusals, because
// they may depend on changes that were not kept.
func (e *Engine) apply(group []*commit) error {
	f := e.file.Load()
	tx, err := f.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after Commit has ended the transaction.
	if int64(tx.ID()) != f.version.Load()+1 {
		return errReplaced
	}

	state := newRows(tx)
	applied := map[string]engine.Outcome{}
	for _, c := range group {
		c.outcome, c.err = e.run(state, c.txn, applied)
	}
	if len(applied) == 0 {
		return nil
	}
	if err := errors.Join(state.flush(), e.clock.save(tx.Bucket(metaBucket))); err != nil {
		return err
	}
	e.resident.note(tx, len(state.pending))
	version := int64(tx.ID())
	if err = f.commit(tx); f.version.Load() == version {
		for id, outcome := range applied {
			e.replays.Remember(id, outcome)
		}
	}
	// A deleted file still takes writes. A hold in it would let a call be made whose cost nobody will ever see.
	if !f.isAt(e.path) {
		return errReplaced
	}
	return err
}

// run applies one transaction, unless this group or an earlier one has already applied it.
func (e *Engine) run(state *rows, txn engine.Txn, applied map[string]engine.Outcome) (engine.Outcome, error) {
	if outcome, ok := e.replays.Find(txn.ID); ok {
		return outcome, nil
	}
	if outcome, ok := applied[txn.ID]; ok {
		outcome.Moved = slices.Clone(outcome.Moved)
		return outcome, nil
	}
	if txn.NewWork {
		if err := e.checkRoom(); err != nil {
			return engine.Outcome{}, err
		}
	}
	outcome, err := local.Apply(state, txn)
	if outcome.Applied {
		applied[txn.ID] = outcome
	}
	return outcome, err
}

// space is a disk's size and what is left of it, in bytes.
type space struct{ total, free uint64 }

// reserveBytes is the disk space that new work may not use. On a small disk, the reserve is a tenth of the disk.
const reserveBytes = 64 << 20

func (e *Engine) checkRoom() error {
	disk, err := e.space()
	if err != nil {
		return unavailable(err)
	}
	reusable := uint64(e.file.Load().Stats().FreeAlloc)
	if reserve := min(reserveBytes, disk.total/10); disk.free+reusable < reserve {
		return fmt.Errorf("%w: the disk that holds %s has %d KB left, and new work needs %d KB; free some space",
			engine.ErrFull, e.path, disk.free>>10, reserve>>10)
	}
	return nil
}
