package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Read finds the JSON in a model's reply, undoes the changes that Reduce asked the model for, and checks it against
// the whole schema. It returns compact JSON with the keys in the reply's order. The error is one short line, worded
// for both the model's repair turn and the user.
func Read(raw json.RawMessage, reply string) (value json.RawMessage, err error) {
	doc, err := load(raw)
	if err != nil {
		return nil, err
	}
	r := reader{doc: doc, known: map[string][]shape{}}
	found := candidates(reply)
	// If the evident answer is invalid, an earlier draft or a quoted object must not be accepted instead.
	if len(found) > 1 {
		if answer := slices.IndexFunc(found, r.isAnswer); answer >= 0 {
			found = found[answer : answer+1]
		}
	}
	var fault error
	for _, one := range found {
		value, err := r.read(one.text)
		if err == nil {
			return value.json(), nil
		}
		if fault == nil && one.rank() != rankAside {
			fault = err
		}
	}
	return nil, cmp.Or(fault, errors.New("it holds no JSON of the kind that the schema asks for"))
}

// reader reads one reply.
type reader struct {
	doc *document
	// known caches shapes by their subschemas' locations, because all items of a list have the same shapes.
	known map[string][]shape
}

func (r reader) shapes(all subschemas) []shape {
	var key strings.Builder
	for _, sub := range all {
		key.WriteString(sub.Location + " ")
	}
	shapes, ok := r.known[key.String()]
	if !ok {
		shapes = r.doc.shapes(all)
		r.known[key.String()] = shapes
	}
	return shapes
}

// isAnswer reports whether a candidate is meant as the answer, valid or not: it has one of the schema's fields, or is
// a list where a list is wanted.
func (r reader) isAnswer(found candidate) bool {
	shapes := r.shapes(subschemas{r.doc.root})
	if found.rank() == rankAside {
		return false
	}
	if found.text[0] == '[' {
		return slices.ContainsFunc(shapes, func(s shape) bool { return s.kind == typeArray })
	}
	has := func(name string) bool { return strings.Contains(found.text, `"`+name+`"`) }
	if value, err := parse([]byte(found.text)); err == nil {
		has = func(name string) bool { return value.fields[name] != nil }
	}
	return (r.doc.reduced().wrapped && has(wrapperField)) ||
		slices.ContainsFunc(shapes, func(s shape) bool { return slices.ContainsFunc(s.names, has) })
}

func (r reader) read(text string) (*node, error) {
	value, err := parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %w", err)
	}
	inner := value.fields[wrapperField]
	if inner == nil || len(value.keys) > 1 || !r.doc.reduced().wrapped {
		return r.check(value)
	}
	if inner, err = r.check(inner); err == nil {
		return inner, nil
	}
	// The schema may have a field of the wrapper's name.
	if slices.ContainsFunc(r.shapes(subschemas{r.doc.root}), func(s shape) bool { return slices.Contains(s.names, wrapperField) }) {
		return r.check(value)
	}
	return nil, err
}

func (r reader) check(value *node) (*node, error) {
	if r.doc.validate(r.doc.root, value) == nil {
		return value, nil
	}
	value = r.restore(value, r.shapes(subschemas{r.doc.root}))
	if err := r.doc.validate(r.doc.root, value); err != nil {
		return nil, errors.New(explain(err))
	}
	return value, nil
}

// restore returns a copy without the nulls that represent absent fields, and with enum values in the schema's own
// letter case, which constrained decoding does not guarantee.
func (r reader) restore(value *node, shapes []shape) *node {
	shapes = slices.DeleteFunc(slices.Clone(shapes), func(s shape) bool { return !r.couldBe(value, s) })
	switch {
	case len(shapes) == 0:
		return value
	case value.kind == typeString:
		return r.respell(value, shapes)
	case value.kind == typeArray:
		restored := newArray()
		for i, item := range value.items {
			inner := r.within(shapes, func(s shape) subschemas { return s.item(i) })
			restored.items = append(restored.items, r.restore(item, inner))
		}
		return restored
	case value.kind == typeObject:
		restored := newObject()
		for _, name := range value.keys {
			if field := value.fields[name]; field.kind != typeNull || !r.standsForAbsent(name, shapes) {
				restored.set(name, r.restore(field, r.within(shapes, func(s shape) subschemas { return s.field(name) })))
			}
		}
		return restored
	default:
		return value
	}
}

func (r reader) within(shapes []shape, pick func(shape) subschemas) []shape {
	var inner []shape
	for _, s := range shapes {
		if all := pick(s); len(all) > 0 && len(inner) <= maxForms {
			inner = append(inner, r.shapes(all)...)
		}
	}
	return inner
}

// couldBe rules out the branches of a union that have another type or another tag.
func (r reader) couldBe(value *node, s shape) bool {
	for _, name := range s.required {
		tag := value.fields[name]
		if tag == nil || tag.kind != typeString {
			continue
		}
		if forms := r.shapes(s.field(name)); len(forms) == 1 && len(forms[0].values) == 1 &&
			!strings.EqualFold(forms[0].values[0].text, tag.text) {
			return false
		}
	}
	return s.describes(value)
}

func (r reader) standsForAbsent(name string, shapes []shape) bool {
	optional := false
	for _, s := range shapes {
		if all, known := s.properties[name]; known {
			if r.doc.accepts(all, newNull()) {
				return false
			}
			optional = optional || !slices.Contains(s.required, name)
		}
	}
	return optional
}

// respell changes a string only if exactly one allowed value differs from it by case alone.
func (r reader) respell(value *node, shapes []shape) *node {
	var match *node
	for _, s := range shapes {
		if s.values == nil && r.doc.accepts(s.parts, value) {
			return value
		}
		for _, allowed := range s.values {
			if !strings.EqualFold(allowed.text, value.text) {
				continue
			}
			if match != nil && match.text != allowed.text {
				return value
			}
			match = allowed
		}
	}
	return cmp.Or(match, value)
}
