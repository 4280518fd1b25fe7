package bolt

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"

	"agentfleet/internal/store/engine/local"
)

// These names are part of the file format.
var (
	metaBucket = []byte("meta")
	rowsBucket = []byte("rows")
	largeValue = []byte("value")
)

// largeBytes is the size above which a value gets its own bucket, and so its own pages. Otherwise every change to a
// neighbouring row would write the value out again.
const largeBytes = 8 << 10

// rows implements local.Rows in one bucket, where a row is called key, NUL, name.
type rows struct {
	bucket *bbolt.Bucket
	// cursor serves every look-up of one row, since a new cursor must grow its stack.
	cursor *bbolt.Cursor
	// pending holds the rows that were put, until flush sorts them. bbolt splits a page only when it commits, so unsorted
	// inserts take quadratic time.
	pending local.Memory
	// err is the first write that failed. The transaction must then be rolled back.
	err error
}

func newRows(tx *bbolt.Tx) *rows {
	bucket := tx.Bucket(rowsBucket)
	return &rows{bucket: bucket, cursor: bucket.Cursor(), pending: local.Memory{}}
}

// rowID is a row's key in bbolt.
func rowID(key, name string) []byte { return []byte(key + "\x00" + name) }

func (r *rows) Get(key, name string) (string, bool) {
	if value, ok := r.pending.Get(key, name); ok {
		return value, true
	}
	id := rowID(key, name)
	found, value := find(r.cursor, id)
	if !bytes.Equal(found, id) {
		return "", false
	}
	return r.text(id, value), true
}

// text copies a value out of the file. A cursor gives nil in place of a bucket.
func (r *rows) text(id, value []byte) string {
	if value == nil {
		value = r.bucket.Bucket(id).Get(largeValue)
	}
	return string(value)
}

func (r *rows) Put(key, name, value string) { r.pending.Put(key, name, value) }

func (r *rows) Delete(key, name string) {
	r.pending.Delete(key, name)
	r.remove(rowID(key, name))
}

// Scan merges the pending rows with those of the file.
func (r *rows) Scan(key, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		file := r.seek(key, from)
		for name, value := range r.pending.Scan(key, from) {
			for ; file.valid() && file.name() <= name; file.next() {
				if file.name() < name && !yield(file.name(), r.text(file.id, file.value)) {
					return
				}
			}
			if !yield(name, value) {
				return
			}
		}
		for file.valid() && yield(file.name(), r.text(file.id, file.value)) {
			file.next()
		}
	}
}

func (r *rows) Drop(key string) {
	r.pending.Drop(key)
	var ids [][]byte
	for file := r.seek(key, ""); file.valid(); file.next() {
		ids = append(ids, file.id)
	}
	for _, id := range ids {
		r.remove(id)
	}
}

// flush hands the pending rows to bbolt, and reports the first of all writes that failed.
func (r *rows) flush() error {
	for _, key := range slices.Sorted(maps.Keys(r.pending)) {
		for name, value := range r.pending.Scan(key, "") {
			r.note(r.insert(rowID(key, name), []byte(value)))
		}
	}
	return r.err
}

func (r *rows) insert(id, value []byte) error {
	if len(value) <= largeBytes {
		if err := r.bucket.Put(id, value); !errors.Is(err, bberrors.ErrIncompatibleValue) {
			return err
		}
		r.remove(id)
		return r.bucket.Put(id, value)
	}
	r.remove(id)
	own, err := r.bucket.CreateBucket(id)
	if err != nil {
		return err
	}
	return own.Put(largeValue, value)
}

func (r *rows) remove(id []byte) {
	switch found, value := r.cursor.Seek(id); {
	case !bytes.Equal(found, id):
	case value == nil:
		r.note(r.bucket.DeleteBucket(id))
	default:
		r.note(r.cursor.Delete())
	}
}

func (r *rows) note(err error) { r.err = cmp.Or(r.err, err) }

// position walks the rows that the file has for one key.
type position struct {
	cursor            *bbolt.Cursor
	prefix, id, value []byte
}

func (r *rows) seek(key, from string) *position {
	p := &position{cursor: r.bucket.Cursor(), prefix: rowID(key, "")}
	p.id, p.value = find(p.cursor, rowID(key, from))
	return p
}

func (p *position) valid() bool  { return bytes.HasPrefix(p.id, p.prefix) }
func (p *position) name() string { return string(p.id[len(p.prefix):]) }
func (p *position) next()        { p.id, p.value = intact(p.cursor.Next()) }

// find is Seek. A search is misled only if it ends next to an id that has been zeroed, so that is checked before a row counts as missing.
func find(cursor *bbolt.Cursor, id []byte) (found, value []byte) {
	if found, value = intact(cursor.Seek(id)); bytes.Equal(found, id) {
		return found, value
	}
	// Prev gives nil at the start, and also on a leaf that this transaction has emptied.
	if before, _ := intact(cursor.Prev()); before == nil {
		return cursor.Seek(id)
	}
	cursor.Next()
	return found, value
}

// intact panics on a zeroed id, as bbolt does on a zeroed page. bbolt cannot check the further pages of a long leaf, which have no header.
func intact(id, value []byte) (_, _ []byte) {
	if _, name, _ := bytes.Cut(id, []byte{0}); id != nil && (len(name) == 0 || name[0] == 0) {
		panic(errDamaged)
	}
	return id, value
}
