// Package spool keeps long lists between reading them from a fleet and showing them. A report passes over a batch more
// than once, and a command lets go of the store before it prints. So a list is read once, and kept in a temporary file if it is long.
package spool

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"os"

	"agentfleet/protocol"
)

// mostInMemory spares a list of ordinary length the cost of encoding its items.
const mostInMemory = 5000

// List is a list whose length does not set its memory, but for 8 bytes an item. Its zero value is empty. Like a
// bufio.Writer it keeps its first error, and an item that cannot be read is the zero value. It is not safe for concurrent use.
type List[T any] struct {
	// kept has the items until there are too many. From then on the file has them all, and ends says where each one ends.
	kept []T
	file *os.File
	out  *bufio.Writer
	ends []int64
	err  error
}

// Of makes a list of some items.
func Of[T any](items ...T) *List[T] {
	list := &List[T]{}
	for _, item := range items {
		list.Add(item)
	}
	return list
}

// Collect reads items into a list, which the caller closes if there is no error.
func Collect[T any](items iter.Seq2[T, error]) (*List[T], error) {
	list := &List[T]{}
	for item, err := range items {
		if err == nil {
			list.Add(item)
		}
		if err := cmp.Or(err, list.Err()); err != nil {
			list.Close()
			return nil, err
		}
	}
	return list, nil
}

// Paged gives the items of a list that is read a page at a time. read also says whether more pages may follow.
func Paged[T any](size int, read func(protocol.Page) (items []T, more bool, _ error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, more := (protocol.Page{Limit: size}), true; more; page.Offset += size {
			var items []T
			var err error
			if items, more, err = read(page); err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// Add appends an item.
func (l *List[T]) Add(item T) {
	switch {
	case l.err != nil:
	case l.file != nil:
		l.write(item)
	default:
		if l.kept = append(l.kept, item); len(l.kept) > mostInMemory {
			l.moveToFile()
		}
	}
}

func (l *List[T]) moveToFile() {
	if l.file, l.err = os.CreateTemp("", "agentfleet-"); l.err != nil {
		return
	}
	// A file without a name cannot outlive a process that is killed. Windows refuses this, and leaves it to Close.
	_ = os.Remove(l.file.Name())
	l.out, l.ends = bufio.NewWriterSize(l.file, 64<<10), []int64{0}
	for _, item := range l.kept {
		l.write(item)
	}
	l.kept = nil
}

func (l *List[T]) write(item T) {
	text, err := protocol.PlainJSON(item)
	if err == nil {
		_, err = l.out.Write(text)
	}
	l.err, l.ends = cmp.Or(l.err, err), append(l.ends, l.ends[len(l.ends)-1]+int64(len(text)))
}

// Len counts the items.
func (l *List[T]) Len() int { return max(len(l.kept), len(l.ends)-1) }

// At gives the item at a place, from 0. The caller must not change what the item points to.
func (l *List[T]) At(place int) T {
	if l.file == nil {
		return l.kept[place]
	}
	var item T
	if l.err = cmp.Or(l.err, l.out.Flush()); l.err == nil {
		text := make([]byte, l.ends[place+1]-l.ends[place])
		if _, l.err = l.file.ReadAt(text, l.ends[place]); l.err == nil {
			l.err = json.Unmarshal(text, &item)
		}
	}
	return item
}

// All gives the items in order, and stops at an error.
func (l *List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for place := range l.Len() {
			if item := l.At(place); l.err != nil || !yield(item) {
				return
			}
		}
	}
}

// Err is the first failure to keep or to read an item.
func (l *List[T]) Err() error {
	if l.err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep a long list in a temporary file: %w; set TMPDIR to a folder with room for it", l.err)
}

// Close frees the list's file. A nil list has none.
func (l *List[T]) Close() {
	if l != nil && l.file != nil {
		l.file.Close()
		_ = os.Remove(l.file.Name())
	}
}
