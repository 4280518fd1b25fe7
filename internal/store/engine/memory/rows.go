package memory

import (
	"iter"
	"slices"
	"strings"
)

// rows implements local.Rows. Each key's rows are sorted by name.
type rows map[string][]row

type row struct{ name, value string }

// find gives a row's position, or the position at which to insert it.
func (r rows) find(key, name string) (i int, found bool) {
	return slices.BinarySearchFunc(r[key], name, func(each row, name string) int { return strings.Compare(each.name, name) })
}

func (r rows) Get(key, name string) (string, bool) {
	if i, found := r.find(key, name); found {
		return r[key][i].value, true
	}
	return "", false
}

func (r rows) Put(key, name, value string) {
	if i, found := r.find(key, name); found {
		r[key][i].value = value
	} else {
		r[key] = slices.Insert(r[key], i, row{name, value})
	}
}

func (r rows) Delete(key, name string) {
	if i, found := r.find(key, name); found {
		r[key] = slices.Delete(r[key], i, i+1)
	}
}

func (r rows) Scan(key, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		first, _ := r.find(key, from)
		for _, each := range r[key][first:] {
			if !yield(each.name, each.value) {
				return
			}
		}
	}
}

func (r rows) Drop(key string) { delete(r, key) }
