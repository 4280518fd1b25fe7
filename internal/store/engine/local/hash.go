package local

import (
	"maps"
	"strconv"

	"agentfleet/internal/store/engine/check"
)

type hash struct {
	rows Rows
	key  string
}

func (h hash) get(field string) (string, bool) { return h.rows.Get(h.key, tagField+field) }

// read returns the named fields that exist, or all fields when none is named.
func (h hash) read(names []string) map[string]string {
	fields := map[string]string{}
	if len(names) == 0 {
		maps.Insert(fields, tagged(h.rows, h.key, tagField, ""))
	}
	for _, name := range names {
		if value, ok := h.get(name); ok {
			fields[name] = value
		}
	}
	return fields
}

func (h hash) set(field, value string) {
	if _, ok := h.rows.Get(h.key, tagHash); !ok {
		h.rows.Put(h.key, tagHash, "")
	}
	h.rows.Put(h.key, tagField+field, value)
}

func (h hash) unset(field string) {
	h.rows.Delete(h.key, tagField+field)
	for range tagged(h.rows, h.key, tagField, "") {
		return
	}
	h.rows.Delete(h.key, tagHash)
}

// integer reads a field that has passed its check; an absent one is zero.
func (h hash) integer(field string) int64 {
	value, _ := h.get(field)
	n, _ := check.Integer(value)
	return n
}

func (h hash) setInteger(field string, n int64) { h.set(field, strconv.FormatInt(n, 10)) }
