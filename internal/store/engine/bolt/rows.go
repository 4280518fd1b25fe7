package bolt

import (
	"bytes"
	"cmp"
	"errors"
	"iter"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"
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
	// err is the first write that failed. The transaction must then be rolled back.
	err error
}

func newRows(tx *bbolt.Tx) *rows {
	return &rows{bucket: tx.Bucket(rowsBucket)}
}

// rowID is a row's key in bbolt.
func rowID(key, name string) []byte { return []byte(key + "\x00" + name) }

func (r *rows) Get(key, name string) (string, bool) {
	id := rowID(key, name)
	found, value := r.bucket.Cursor().Seek(id)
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

func (r *rows) Put(key, name, value string) { r.note(r.insert(rowID(key, name), []byte(value))) }

func (r *rows) Delete(key, name string) { r.remove(rowID(key, name)) }

func (r *rows) Scan(key, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		cursor, prefix := r.bucket.Cursor(), rowID(key, "")
		for id, value := cursor.Seek(rowID(key, from)); bytes.HasPrefix(id, prefix); id, value = cursor.Next() {
			if !yield(string(id[len(prefix):]), r.text(id, value)) {
				return
			}
		}
	}
}

func (r *rows) Drop(key string) {
	var ids [][]byte
	cursor, prefix := r.bucket.Cursor(), rowID(key, "")
	for id, _ := cursor.Seek(prefix); bytes.HasPrefix(id, prefix); id, _ = cursor.Next() {
		ids = append(ids, id)
	}
	for _, id := range ids {
		r.remove(id)
	}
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
	cursor := r.bucket.Cursor()
	switch found, value := cursor.Seek(id); {
	case !bytes.Equal(found, id):
	case value == nil:
		r.note(r.bucket.DeleteBucket(id))
	default:
		r.note(cursor.Delete())
	}
}

func (r *rows) note(err error) { r.err = cmp.Or(r.err, err) }
