package config

import (
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/config/yamltree"
)

// shape says which keys a mapping takes.
type shape struct {
	keys []string
	// misplaced maps keys that people wrongly expect here to advice.
	misplaced map[string]string
}

func shapeOf(keys ...string) shape { return shape{keys: keys} }

// record is a mapping checked against its shape.
type record struct {
	value
	// explained holds the keys that a problem already covers, so that one mistake gives one message.
	explained map[string]bool
}

func (v value) record(s shape) record {
	r := record{value: v, explained: map[string]bool{}}
	for _, entry := range v.entries() {
		key, _, unspaced := strings.Cut(entry.name, ":")
		switch advice, misplaced := s.misplaced[key]; {
		case unspaced:
			// The text after the colon is a value, which may be a secret, so the message leaves it out.
			entry.refuse("key %q needs a space after its colon", key)
		case slices.Contains(s.keys, key):
			continue
		case misplaced:
			entry.refuse("unknown key %q in %s; %s", key, v.name, advice)
		case !entry.given() && strings.Contains(v.from(entry.line)[0], ", "+key):
			entry.refuse("unknown key %s in %s; inside { }, text with a comma needs quotes", quoted(key), v.name)
		default:
			entry.refuse("unknown key %s in %s%s", quoted(key), v.name, suggest.Hint(key, s.keys))
			key, _ = suggest.Nearest(key, s.keys)
		}
		r.explained[key] = true
	}
	return r
}

func (r record) entry(key string) (yamltree.Entry, bool) {
	if r.given() {
		for _, entry := range r.node.Entries {
			if entry.Key == key {
				return entry, true
			}
		}
	}
	return yamltree.Entry{Line: r.line}, false
}

func (r record) get(key string) value {
	entry, _ := r.entry(key)
	return r.reader.value(key, entry.Line, entry.Value)
}

// lacks reports whether all the keys are left out, and no recorded problem explains why.
func (r record) lacks(keys ...string) bool {
	if r.unreadable || r.given() && r.node.Kind != yamltree.Mapping {
		return false
	}
	return !slices.ContainsFunc(keys, func(key string) bool { return r.get(key).given() || r.explained[key] })
}

func (r record) need(key string) value {
	v := r.get(key)
	if r.lacks(key) {
		v.refuse("%s needs %s", r.name, key)
	}
	return v
}
