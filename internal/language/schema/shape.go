package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxForms bounds the expansion of unions. Past this limit, a value may have any shape.
const maxForms = 256

// subschemas is a list of schemas that all apply to one value.
type subschemas = []*jsonschema.Schema

// shape is one form that a value may take, with $ref and allOf merged and one branch chosen from each anyOf and oneOf.
// Shapes are only a guide: the validator decides whether a value is valid.
type shape struct {
	parts subschemas
	// kind is a JSON type, or empty if the value may have any type.
	kind string
	// values lists the values allowed, if the schema lists them.
	values []*node

	names      []string
	properties map[string]subschemas
	required   []string
	// open says that an object is meant to have fields besides its names, described by rest.
	open bool
	rest subschemas

	prefix []subschemas
	items  subschemas
}

// shapes lists the forms of a value to which all the subschemas apply.
func (d *document) shapes(all subschemas) []shape {
	var shapes []shape
	budget := maxForms
	for _, parts := range multiply(nil, all, nil, &budget) {
		shapes = append(shapes, d.split(d.merge(parts))...)
	}
	if budget < 0 {
		return []shape{{open: true}}
	}
	return shapes
}

// multiply adds pending, and the subschemas that it implies, to parts. It returns one list for each choice of union branches.
func multiply(parts, pending subschemas, unions []subschemas, budget *int) []subschemas {
	parts, pending, unions = slices.Clip(parts), slices.Clip(pending), slices.Clip(unions)
	for ; len(pending) > 0; pending = pending[1:] {
		sub := pending[0]
		if slices.Contains(parts, sub) {
			continue
		}
		parts = append(parts, sub)
		pending = append(append(pending, references(sub)...), sub.AllOf...)
		for _, union := range []subschemas{sub.AnyOf, sub.OneOf} {
			if len(union) > 0 {
				unions = append(unions, union)
			}
		}
	}
	if len(unions) == 0 {
		*budget--
		return []subschemas{parts}
	}
	var forms []subschemas
	for _, branch := range unions[0] {
		if *budget >= 0 {
			forms = append(forms, multiply(parts, subschemas{branch}, unions[1:], budget)...)
		}
	}
	return forms
}

func references(sub *jsonschema.Schema) subschemas {
	targets := present(target(sub), sub.RecursiveRef)
	if sub.DynamicRef != nil {
		targets = append(targets, sub.DynamicRef.Ref)
	}
	return targets
}

// present picks the subschemas from keywords that may be unset or hold something else.
func present(keywords ...any) (found subschemas) {
	for _, keyword := range keywords {
		if sub, _ := keyword.(*jsonschema.Schema); sub != nil && !isFalse(sub) {
			found = append(found, sub)
		}
	}
	return found
}

func isFalse(sub *jsonschema.Schema) bool { return sub.Bool != nil && !*sub.Bool }

func (d *document) merge(parts subschemas) shape {
	s := shape{parts: parts, properties: map[string]subschemas{}}
	closed := false
	for _, part := range parts {
		written := d.written(part)
		if only := written.fields["const"]; only != nil {
			s.values = []*node{only}
		} else if listed := written.fields["enum"]; listed != nil && s.values == nil {
			s.values = listed.items
		}
		for _, name := range d.propertyNames(part) {
			s.addProperty(name, part.Properties[name])
		}
		s.required = append(s.required, part.Required...)
		s.rest = append(s.rest, present(part.AdditionalProperties, part.UnevaluatedProperties)...)
		s.open = s.open || part.AdditionalProperties == true || len(part.PatternProperties) > 0
		closed = closed || part.AdditionalProperties == false
		s.addItems(part)
	}
	for _, part := range parts {
		d.addConditionalProperties(&s, part)
	}
	s.open = s.open || len(s.rest) > 0 || (len(s.names) == 0 && !closed)
	for _, name := range s.required {
		if _, known := s.properties[name]; !known {
			s.addProperty(name, s.rest...)
		}
	}
	return s
}

func (d *document) propertyNames(sub *jsonschema.Schema) []string {
	if written := d.written(sub).fields["properties"]; written != nil && sub.Properties != nil {
		return written.keys
	}
	return nil
}

func (s *shape) addProperty(name string, subs ...*jsonschema.Schema) {
	if _, known := s.properties[name]; !known {
		s.names = append(s.names, name)
	}
	s.properties[name] = append(s.properties[name], subs...)
}

// addConditionalProperties adds the fields that only some answers have.
func (d *document) addConditionalProperties(s *shape, part *jsonschema.Schema) {
	branches := present(part.Then, part.Else)
	for _, name := range s.names {
		branches = append(branches, present(part.DependentSchemas[name], part.Dependencies[name])...)
	}
	budget := maxForms
	for _, branch := range branches {
		for _, sub := range slices.Concat(multiply(nil, subschemas{branch}, nil, &budget)...) {
			for _, name := range d.propertyNames(sub) {
				if _, known := s.properties[name]; !known {
					s.addProperty(name, sub.Properties[name])
				}
			}
		}
	}
}

func (s *shape) addItems(part *jsonschema.Schema) {
	s.items = append(s.items, present(part.Items2020, part.Items, part.AdditionalItems)...)
	tuple, _ := part.Items.(subschemas)
	for i, sub := range slices.Concat(part.PrefixItems, tuple) {
		if i == len(s.prefix) {
			s.prefix = append(s.prefix, nil)
		}
		s.prefix[i] = append(s.prefix[i], sub)
	}
}

// split gives one shape for each type that the value may have.
func (d *document) split(s shape) []shape {
	if slices.ContainsFunc(s.parts, isFalse) {
		return nil
	}
	var shapes []shape
	for _, kind := range s.kinds() {
		one := s
		one.kind, one.values = kind, nil
		for _, value := range s.values {
			if one.describes(value) && d.accepts(s.parts, value) {
				one.values = append(one.values, value)
			}
		}
		if s.values == nil || one.values != nil {
			shapes = append(shapes, one)
		}
	}
	return shapes
}

func (s shape) kinds() []string {
	// Null comes last, because it makes the least useful placeholder.
	kinds := []string{typeObject, typeArray, typeString, typeNumber, typeInteger, typeBoolean, typeNull}
	stated := false
	for _, part := range s.parts {
		if part.Types == nil || part.Types.IsEmpty() {
			continue
		}
		stated = true
		allowed := part.Types.ToStrings()
		if slices.Contains(allowed, typeNumber) {
			allowed = append(allowed, typeInteger)
		}
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return !slices.Contains(allowed, kind) })
	}
	if slices.Contains(kinds, typeNumber) {
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == typeInteger })
	}
	switch {
	case stated || s.values != nil:
		return kinds
	case len(s.names) > 0:
		return []string{typeObject}
	case len(s.items) > 0 || len(s.prefix) > 0:
		return []string{typeArray}
	default:
		return []string{""}
	}
}

// describes says whether the value is of the shape's type.
func (s shape) describes(value *node) bool {
	return s.kind == "" || s.kind == value.kind || (s.kind == typeInteger && value.kind == typeNumber)
}

func (s shape) field(name string) subschemas {
	if all, known := s.properties[name]; known {
		return all
	}
	return s.rest
}

func (s shape) item(index int) subschemas {
	if index < len(s.prefix) {
		return s.prefix[index]
	}
	return s.items
}
