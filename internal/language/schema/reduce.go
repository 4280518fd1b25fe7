package schema

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"agentfleet/protocol"
)

// wrapperField holds an answer that is not an object, since providers accept only objects at the top.
const wrapperField = "value"

// The providers' limits. A limit that only one provider documents is applied to all.
const (
	maxReducedValues = 5000
	maxReducedDepth  = 10
	maxEnumValues    = 1000
	// Servers that compile a schema to a grammar expand each repetition, and fail on long ones.
	maxGrammarItems = 100
	maxGrammarRunes = 1000
)

var (
	vendorFormats = strings.Fields("date-time time date duration email hostname ipv4 ipv6 uuid")
	// expressed lists the keywords that a shape already represents, and those that tell a model nothing.
	expressed = strings.Fields(`type enum const properties required additionalProperties unevaluatedProperties items
		allOf anyOf oneOf definitions description title deprecated readOnly writeOnly`)
)

// reductions has a schema for each kind of provider that can enforce it.
type reductions struct {
	byKind map[protocol.ProviderKind]json.RawMessage
	// wrapped is set if those schemas ask for the answer inside wrapperField.
	wrapped bool
}

// Reduce rewrites a schema in the subset that a kind of provider enforces. Rules outside the subset
// move into descriptions, where the model still reads them. It returns nil if the subset would rule
// out answers that the schema is meant to allow, as with recursion, tuples and free-form objects.
func Reduce(raw json.RawMessage, kind protocol.ProviderKind) json.RawMessage {
	doc, err := load(raw)
	if err != nil {
		return nil
	}
	return doc.reduced().byKind[kind]
}

func (d *document) reduceAll() reductions {
	byKind := map[protocol.ProviderKind]json.RawMessage{}
	shapes := d.shapes(subschemas{d.root})
	wrapped := len(shapes) != 1 || shapes[0].kind != typeObject
	for _, spec := range protocol.ProviderKinds {
		r := reducer{doc: d, dialect: spec.Dialect}
		var top *node
		if wrapped {
			top = closedObject(newObject().set(wrapperField, r.union(shapes, 1)), newArray(newString(wrapperField)))
		} else {
			top = r.union(shapes, 0)
		}
		if r.withinLimits() {
			byKind[spec.Kind] = top.json()
		}
	}
	return reductions{byKind: byKind, wrapped: wrapped && len(byKind) > 0}
}

type reducer struct {
	doc     *document
	dialect protocol.SchemaDialect

	inexpressible                       bool
	values, enumValues, optional, mixed int
}

func (r *reducer) withinLimits() bool {
	if r.optional > r.dialect.MaxOptional || r.dialect.MaxUnions > 0 && r.mixed > r.dialect.MaxUnions {
		return false
	}
	return !r.inexpressible && r.values <= maxReducedValues && r.enumValues <= maxEnumValues
}

func (r *reducer) union(shapes []shape, depth int) *node {
	// References are written out in place, so a recursive schema ends at the limit of depth.
	r.inexpressible = r.inexpressible || len(shapes) == 0 || depth > maxReducedDepth
	if !r.withinLimits() {
		return newObject()
	}
	if len(shapes) == 1 {
		return r.single(shapes[0], depth)
	}
	r.mixed++
	branches := newArray()
	for _, s := range shapes {
		branches.items = append(branches.items, r.single(s, depth))
	}
	return newObject().set("anyOf", branches)
}

func (r *reducer) single(s shape, depth int) *node {
	r.values++
	reduced := newObject().set("type", newString(s.kind))
	switch s.kind {
	case "":
		r.inexpressible = true
	case typeNull:
		return reduced
	case typeObject:
		r.inexpressible = r.inexpressible || s.open || s.values != nil
		reduced = r.object(s, depth)
	case typeArray:
		r.inexpressible = r.inexpressible || len(s.prefix) > 0 || s.values != nil
		reduced.set("items", r.union(r.doc.shapes(s.items), depth+1))
	default:
		if s.values != nil {
			r.enumValues += len(s.values)
			reduced.set("enum", newArray(s.values...))
		}
	}
	r.addRules(reduced, s)
	return reduced
}

func (r *reducer) object(s shape, depth int) *node {
	properties, required := newObject(), newArray()
	for _, name := range s.names {
		shapes := r.doc.shapes(s.properties[name])
		switch optional := !slices.Contains(s.required, name); {
		case optional && len(shapes) == 0:
			continue
		case optional && r.dialect.MaxOptional > 0:
			r.optional++
		case optional && !slices.ContainsFunc(shapes, func(s shape) bool { return s.kind == typeNull }):
			// Strict mode requires every field, so null represents an absent one.
			shapes = append(shapes, shape{kind: typeNull})
			fallthrough
		default:
			required.items = append(required.items, newString(name))
		}
		properties.set(name, r.union(shapes, depth+1))
	}
	return closedObject(properties, required)
}

func closedObject(properties, required *node) *node {
	return newObject().set("type", newString(typeObject)).set("properties", properties).
		set("required", required).set("additionalProperties", newBool(false))
}

// addRules copies the keywords that the provider enforces, and describes the others.
func (r *reducer) addRules(reduced *node, s shape) {
	var notes []string
	for _, part := range s.parts {
		if part.Description != "" {
			notes = append(notes, part.Description)
		}
		written, rules := r.doc.written(part), newObject()
		for _, key := range written.keys {
			switch value := written.fields[key]; {
			case strings.HasPrefix(key, "$") || slices.Contains(expressed, key):
			case reduced.fields[key] == nil && r.enforces(s.kind, key, value):
				reduced.set(key, value)
			default:
				rules.set(key, value)
			}
		}
		if len(rules.keys) > 0 {
			notes = append(notes, rules.encode())
		}
	}
	if len(notes) > 0 {
		reduced.set("description", newString(strings.Join(notes, "\n")))
	}
}

func (r *reducer) enforces(kind, key string, value *node) bool {
	switch key {
	case "format":
		return kind == typeString && slices.Contains(vendorFormats, value.text)
	case "minLength", "maxLength":
		count, err := strconv.Atoi(value.text)
		return kind == typeString && r.dialect.StringLengths && err == nil && count <= maxGrammarRunes
	case "pattern":
		return kind == typeString && r.dialect.Patterns
	case "minimum", "maximum":
		return (kind == typeNumber || kind == typeInteger) && r.dialect.NumberRanges
	case "minItems", "maxItems":
		count, err := strconv.Atoi(value.text)
		if !r.dialect.ItemCounts {
			return kind == typeArray && key == "minItems" && err == nil && count <= 1
		}
		return kind == typeArray && err == nil && count <= maxGrammarItems
	default:
		return false
	}
}
