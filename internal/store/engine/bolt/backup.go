package bolt

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"

	"go.etcd.io/bbolt"
)

// A backup is a gzip stream with this comment, which holds the store's entries in gob. Unlike bbolt's own file, it has
// a checksum of every byte, and no free pages with deleted text.
const backupComment = "agentfleet backup"

// Backup writes one state of the store, while commits go on. What it has written before an error cannot be restored.
func (e *Engine) Backup(ctx context.Context, to io.Writer) error {
	e.copying.Lock()
	defer e.copying.Unlock()
	buffer := bufio.NewWriterSize(to, 64<<10)
	zipped, err := gzip.NewWriterLevel(buffer, gzip.BestSpeed)
	if err != nil {
		return err
	}
	zipped.Comment = backupComment
	encoder := gob.NewEncoder(zipped)
	err = e.view(func(tx *bbolt.Tx) error {
		return entries(ctx, tx)(func(e entry) error { return encoder.Encode(e) })
	})
	if err != nil {
		return err
	}
	return cmp.Or(zipped.Close(), buffer.Flush())
}

// draftFrom checks all of a backup, or of a copy of a store's file, while it writes a draft from it.
func draftFrom(ctx context.Context, backup, store string) (d draft, _ error) {
	in, err := os.Open(backup)
	if err != nil {
		return d, err
	}
	defer in.Close()
	if info, err := in.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return d, errNoStore
	}
	switch zipped, err := gzip.NewReader(in); {
	case errors.Is(err, gzip.ErrHeader):
		return draftFromCopy(ctx, backup, store)
	case err != nil:
		return d, errDamaged
	case zipped.Comment == backupComment:
		return writeDraft(store, decoded(ctx, zipped))
	}
	return d, errNoStore
}

func decoded(ctx context.Context, zipped io.Reader) source {
	return func(each func(entry) error) error {
		for decoder := gob.NewDecoder(zipped); ctx.Err() == nil; {
			var e entry
			if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil || len(e.ID) > bbolt.MaxKeySize {
				return errDamaged
			}
			if err := each(e); err != nil {
				return err
			}
		}
		return ctx.Err()
	}
}

func draftFromCopy(ctx context.Context, path, store string) (d draft, _ error) {
	f, err := openFile(path, true)
	if errors.Is(err, ErrLocked) {
		return d, errors.New(`it is a store that is in use; make a backup of it with "agentfleet store backup"`)
	}
	if err != nil {
		return d, err
	}
	defer f.Close()
	if err := f.checkEnds(); err != nil {
		return d, err
	}
	err = f.view(func(tx *bbolt.Tx) (err error) {
		d, err = writeDraft(store, entries(ctx, tx))
		return err
	})
	return d, err
}
