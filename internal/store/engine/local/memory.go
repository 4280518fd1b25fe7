package local

import (
	"iter"
	"slices"
	"strings"
)

// Memory implements Rows in memory. A key's rows are in sorted pages, none of them empty, so that an
// insert moves one page's rows at most.
type Memory map[string][]page

type page []row

type row struct{ name, value string }

const pageRows = 64

// locate finds a row, or the position at which to insert it. pages must not be empty.
func locate(pages []page, name string) (p, i int, found bool) {
	p, _ = slices.BinarySearchFunc(pages[:len(pages)-1], name, func(rows page, name string) int {
		return strings.Compare(rows[len(rows)-1].name, name)
	})
	i, found = slices.BinarySearchFunc(pages[p], name, func(r row, name string) int { return strings.Compare(r.name, name) })
	return p, i, found
}

// Get implements Rows.
func (m Memory) Get(key, name string) (string, bool) {
	if pages := m[key]; pages != nil {
		if p, i, found := locate(pages, name); found {
			return pages[p][i].value, true
		}
	}
	return "", false
}

// Put implements Rows.
func (m Memory) Put(key, name, value string) {
	pages := m[key]
	if pages == nil {
		m[key] = []page{{{name, value}}}
		return
	}
	p, i, found := locate(pages, name)
	if found {
		pages[p][i].value = value
		return
	}
	pages[p] = slices.Insert(pages[p], i, row{name, value})
	if rows := pages[p]; len(rows) > pageRows {
		m[key] = slices.Replace(pages, p, p+1, slices.Clone(rows[:pageRows/2]), slices.Clone(rows[pageRows/2:]))
	}
}

// Delete implements Rows.
func (m Memory) Delete(key, name string) {
	pages := m[key]
	if pages == nil {
		return
	}
	switch p, i, found := locate(pages, name); {
	case !found:
	case len(pages[p]) > 1:
		pages[p] = slices.Delete(pages[p], i, i+1)
	case len(pages) > 1:
		m[key] = slices.Delete(pages, p, p+1)
	default:
		delete(m, key)
	}
}

// Scan implements Rows.
func (m Memory) Scan(key, from string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		pages := m[key]
		if pages == nil {
			return
		}
		for p, i, _ := locate(pages, from); p < len(pages); p, i = p+1, 0 {
			for _, r := range pages[p][i:] {
				if !yield(r.name, r.value) {
					return
				}
			}
		}
	}
}

// Drop implements Rows.
func (m Memory) Drop(key string) { delete(m, key) }
