package bolt

import (
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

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
		case first := <-e.commits:
			group := e.gather(first)
			err := e.apply(group)
			for _, c := range group {
				if err != nil {
					c.outcome, c.err = engine.Outcome{}, unavailable(err)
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
	tx, err := e.db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after Commit has ended the transaction.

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
	version := tx.ID()
	if err = tx.Commit(); err == nil || e.reached(version) {
		for id, outcome := range applied {
			e.replays.Remember(id, outcome)
		}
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

// reached says whether a failed commit took effect, as it does when only its last fsync failed.
func (e *Engine) reached(version int) (reached bool) {
	err := e.db.View(func(tx *bbolt.Tx) error {
		reached = tx.ID() == version
		return nil
	})
	return err == nil && reached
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
	reusable := uint64(e.db.Stats().FreeAlloc)
	if reserve := min(reserveBytes, disk.total/10); disk.free+reusable < reserve {
		return fmt.Errorf("%w: the disk that holds %s has %d KB left, and new work needs %d KB; free some space",
			engine.ErrFull, e.db.Path(), disk.free>>10, reserve>>10)
	}
	return nil
}
