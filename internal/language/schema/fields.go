package schema

import (
	"encoding/json"
	"maps"
	"slices"
)

// Fields lists, in the schema's order, the fields of the object at a path of field names; no path means the top level.
// Open says that the object may have other fields too: its schema lists none, or explicitly allows more. A value that
// is not an object, or does not exist, has no fields and is not open.
func Fields(raw json.RawMessage, path ...string) (names []string, open bool) {
	for _, s := range shapesAt(raw, path) {
		if s.kind == typeObject || s.kind == "" {
			names = append(names, s.names...)
			open = open || s.open
		}
	}
	return distinct(names), open
}

// Enum lists the values that the field at a path can have, as text: a string as it is, anything else
// as JSON. It is nil unless the schema allows only those, by enum, const or the type boolean.
func Enum(raw json.RawMessage, path ...string) []string { return valuesOf(shapesAt(raw, path)) }

// ItemEnum is Enum for the items of a top-level field that is a list.
func ItemEnum(raw json.RawMessage, name string) []string {
	doc, err := load(raw)
	if err != nil {
		return nil
	}
	var items []shape
	for _, top := range doc.shapes(subschemas{doc.root}) {
		for _, list := range doc.shapes(top.field(name)) {
			if list.kind == typeArray {
				items = append(items, doc.shapes(list.items)...)
			}
		}
	}
	return valuesOf(items)
}

func valuesOf(shapes []shape) []string {
	var texts []string
	for _, s := range shapes {
		switch {
		case s.values != nil:
			for _, value := range s.values {
				if value.kind == typeString {
					texts = append(texts, value.text)
				} else {
					texts = append(texts, value.encode())
				}
			}
		case s.kind == typeBoolean:
			texts = append(texts, "true", "false")
		case s.kind == typeNull:
			texts = append(texts, "null")
		default:
			return nil
		}
	}
	return distinct(texts)
}

func shapesAt(raw json.RawMessage, path []string) []shape {
	anything := []shape{{open: true}}
	doc, err := load(raw)
	if err != nil {
		// Clean has already reported the bad schema, so placeholders that read it should add no more errors.
		return anything
	}
	shapes := doc.shapes(subschemas{doc.root})
	for _, name := range path {
		var inner []shape
		for _, s := range shapes {
			if _, known := s.properties[name]; (known || s.open) && (s.kind == typeObject || s.kind == "") {
				inner = append(inner, doc.shapes(s.field(name))...)
			}
		}
		if shapes = inner; len(shapes) > maxForms {
			return anything
		}
	}
	return shapes
}

func distinct(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(texts, func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// Declares reports whether an object at any depth of the schema has a field with the name.
func Declares(raw json.RawMessage, name string) bool {
	root, err := parse(raw)
	return err == nil && root.declares(name)
}

func (n *node) declares(name string) bool {
	if properties := n.fields["properties"]; properties != nil && properties.fields[name] != nil {
		return true
	}
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(n.items), maps.Values(n.fields)), func(inner *node) bool { return inner.declares(name) })
}
