package bolt

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/bbolt"
)

// entry is a row, or with an empty ID the saved clock. The names of its fields are part of the format of backups.
type entry struct{ ID, Value []byte }

// source passes all that a store holds to a function, in order of ID.
type source func(each func(entry) error) error

// entries reads only rows that are in use, so a copy has nothing of what was deleted.
func entries(ctx context.Context, tx *bbolt.Tx) source {
	return func(each func(entry) error) error {
		meta, bucket := tx.Bucket(metaBucket), tx.Bucket(rowsBucket)
		if meta == nil || bucket == nil {
			return errNoStore
		}
		err := each(entry{Value: meta.Get(clockKey)})
		cursor, last, resident := bucket.Cursor(), []byte{}, residency{}
		for id, value := intact(cursor.First()); id != nil && err == nil; id, value = intact(cursor.Next()) {
			if bytes.Compare(last, id) >= 0 {
				return errDamaged
			}
			if value == nil {
				value = bucket.Bucket(id).Get(largeValue)
			}
			resident.note(tx, 1)
			if last, err = id, ctx.Err(); err == nil {
				err = each(entry{id, value})
			}
		}
		return err
	}
}

// draftMark follows the store's name in the name of a file that is to take its place.
const draftMark = ".new-"

// draft is a new file beside a store.
type draft struct {
	*file
	target string
}

// writeDraft returns a complete and durable file, or leaves none.
func writeDraft(store string, from source) (draft, error) {
	// A store that is a link stays on the disk that it was put on.
	if target, err := filepath.EvalSymlinks(store); err == nil {
		store = target
	}
	path := store + draftMark + rand.Text()
	f, err := openFile(path, false)
	if err != nil {
		os.Remove(path)
		return draft{}, err
	}
	d := draft{f, store}
	f.NoSync, f.NoGrowSync = true, true
	if err = guard(func() error { return d.fill(from) }); err == nil {
		err = f.Sync()
	}
	if err == nil {
		f.identity, err = f.handle.Stat()
	}
	if err != nil {
		d.discard()
		return draft{}, err
	}
	f.NoSync, f.NoGrowSync = false, false
	return d, nil
}

// fill commits after every few megabytes, so that the store's size does not set the memory that it needs.
func (d draft) fill(from source) error {
	const bytesPerCommit = 2 << 20
	var tx *bbolt.Tx
	var state *rows
	begin := func() (err error) {
		if tx, err = d.Begin(true); err != nil {
			return err
		}
		for _, name := range [][]byte{metaBucket, rowsBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		state = newRows(tx)
		state.bucket.FillPercent = 1
		return nil
	}
	defer func() {
		if tx != nil {
			_ = tx.Rollback() // It fails only after Commit has ended the transaction.
		}
	}()
	if err := begin(); err != nil {
		return err
	}
	size := 0
	err := from(func(e entry) error {
		switch size += len(e.ID) + len(e.Value); {
		case size == 0:
			return nil
		case len(e.ID) == 0:
			return tx.Bucket(metaBucket).Put(clockKey, e.Value)
		}
		if err := state.insert(e.ID, e.Value); err != nil || size < bytesPerCommit {
			return err
		}
		if err := d.commit(tx); err != nil {
			return err
		}
		size = 0
		return begin()
	})
	if err != nil {
		return err
	}
	return d.commit(tx)
}

func (d draft) discard() {
	path := d.Path()
	d.Close()
	os.Remove(path)
}

// replace gives the draft the store's name in one step, so a kill at any moment leaves one whole store. old may be nil.
// Where files must be closed for that, both are.
func (d draft) replace(old *file) error {
	path := d.Path()
	if !renamesOpenFiles {
		if d.Close(); old != nil {
			old.Close()
		}
	}
	if err := os.Rename(path, d.target); err != nil {
		return errors.Join(err, d.Close(), os.Remove(path))
	}
	syncFolder(d.target)
	return nil
}

// removeDrafts deletes what a killed compaction or restore left, which may have text that has since been deleted. The
// caller has the store's lock, so no draft is still being written.
func removeDrafts(store string) {
	if target, err := filepath.EvalSymlinks(store); err == nil {
		store = target
	}
	folder, name := filepath.Split(store)
	files, _ := os.ReadDir(filepath.Clean(folder))
	for _, f := range files {
		if strings.HasPrefix(f.Name(), name+draftMark) {
			os.Remove(filepath.Join(folder, f.Name()))
		}
	}
}
