package bolt

import (
	"bytes"
	"cmp"
	"iter"

	"go.etcd.io/bbolt"
)

// These names are part of the file format.
var (
	metaBucket = []byte("meta")
	rowsBucket = []byte("rows")
	largeValue = []byte("value")
)

// largeBytes is the size above which a value gets a bucket, and so pages, of its own. Otherwise every
// change to a row beside it would write it out again.
const largeBytes = 8 << 10

// rows implements local.Rows in one bucket, where a row is called key, NUL, name.
type rows struct {
	bucket *bbolt.Bucket
	// err is the first write that failed. The transaction must then be rolled back.
	err error
}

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

func (r *rows) Put(key, name, value string) {
	id := rowID(key, name)
	r.remove(id)
	if len(value) <= largeBytes {
		r.note(r.bucket.Put(id, []byte(value)))
		return
	}
	own, err := r.bucket.CreateBucket(id)
	if err == nil {
		err = own.Put(largeValue, []byte(value))
	}
	r.note(err)
}

func (r *rows) Delete(key, name string) { r.remove(rowID(key, name)) }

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

func (r *rows) Scan(key, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for id, value := range r.stored(key, from) {
			if !yield(string(id[len(key)+1:]), r.text(id, value)) {
				return
			}
		}
	}
}

func (r *rows) Drop(key string) {
	var ids [][]byte
	for id := range r.stored(key, "") {
		ids = append(ids, id)
	}
	for _, id := range ids {
		r.remove(id)
	}
}

// stored yields a key's rows from a name on, as the file has them.
func (r *rows) stored(key, from string) iter.Seq2[[]byte, []byte] {
	return func(yield func([]byte, []byte) bool) {
		first, cursor := rowID(key, from), r.bucket.Cursor()
		prefix := first[:len(key)+1]
		for id, value := cursor.Seek(first); bytes.HasPrefix(id, prefix) && yield(id, value); {
			id, value = cursor.Next()
		}
	}
}

func (r *rows) note(err error) { r.err = cmp.Or(r.err, err) }
