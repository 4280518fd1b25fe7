package schema

import (
	"encoding/json"
	"slices"
	"strconv"
)

// PlaceholderText is what a made-up string says, unless the schema forbids it.
const PlaceholderText = "[dry run placeholder]"

const (
	// Below this depth a placeholder has only what is required, so that recursion ends.
	fullDepth = 4
	// maxAttempts bounds the search, which a schema that nothing fits could make endless.
	maxAttempts = 20_000
	// maxVariants is how many values are tried for one shape.
	maxVariants = 3
)

// Placeholder makes up a value that fits the schema, always the same one. Optional fields and lists
// are filled, so that later steps have something to read. Rules can be too tangled to solve, or
// impossible; the result is then the nearest miss.
func Placeholder(raw json.RawMessage) json.RawMessage {
	doc, err := load(raw)
	if err != nil {
		return newNull().json()
	}
	return slices.Clone(doc.placeholder())
}

func (d *document) makePlaceholder() json.RawMessage {
	maker := inventor{doc: d}
	value, _ := maker.value(subschemas{d.root}, 0, 0)
	return value.json()
}

type inventor struct {
	doc      *document
	attempts int
}

// value tries likely values until the validator takes one. Different variants give different values
// where the schema has room, for lists whose items must be unique.
func (in *inventor) value(all subschemas, depth, variant int) (value *node, fits bool) {
	if in.attempts++; in.attempts > maxAttempts || depth > maxDepth/2 {
		return newNull(), false
	}
	shapes := in.doc.shapes(all)
	if depth > fullDepth {
		// A scalar ends a recursion that an object would carry on.
		slices.SortStableFunc(shapes, func(a, b shape) int { return a.breadth() - b.breadth() })
	}
	var nearest *node
	for _, s := range shapes {
		for attempt := range max(maxVariants, len(s.values)) {
			made := in.invent(s, depth, variant, attempt)
			if in.doc.accepts(all, made) {
				return made, true
			}
			if nearest == nil {
				nearest = made
			}
		}
		for _, example := range in.examples(s) {
			if in.doc.accepts(all, example) {
				return example, true
			}
		}
	}
	if nearest == nil {
		nearest = newNull()
	}
	return nearest, false
}

func (s shape) breadth() int {
	if s.kind != typeObject {
		return 0
	}
	return len(s.required)
}

func (in *inventor) examples(s shape) (examples []*node) {
	for _, part := range s.parts {
		written := in.doc.written(part)
		if listed := written.fields["examples"]; listed != nil {
			examples = append(examples, listed.items...)
		}
		if usual := written.fields["default"]; usual != nil {
			examples = append(examples, usual)
		}
	}
	return examples
}

// invent makes a full value at the first attempt, a minimal one at the second, and other ones after.
func (in *inventor) invent(s shape, depth, variant, attempt int) *node {
	full := attempt != 1 && depth <= fullDepth
	switch {
	case s.values != nil:
		return s.values[(variant+attempt)%len(s.values)]
	case s.kind == typeObject:
		return in.object(s, depth, variant+attempt/2, full)
	case s.kind == typeArray:
		return in.array(s, depth, variant+attempt/2, full)
	case s.kind == typeNumber || s.kind == typeInteger:
		return inventNumber(s, variant+attempt)
	case s.kind == typeBoolean:
		return newBool((variant+attempt)%2 == 0)
	case s.kind == typeNull:
		return newNull()
	default:
		return inventString(s, variant+attempt)
	}
}

func (in *inventor) object(s shape, depth, variant int, full bool) *node {
	least := 0
	for _, part := range s.parts {
		least = atLeast(least, part.MinProperties)
	}
	made := newObject()
	for _, name := range s.names {
		required := slices.Contains(s.required, name)
		if required || full || len(made.keys) < least {
			if field, fits := in.value(s.properties[name], depth+1, variant); fits || required {
				made.set(name, field)
			}
		}
	}
	for i := 1; len(made.keys) < least && in.attempts <= maxAttempts; i++ {
		field, _ := in.value(s.rest, depth+1, variant)
		made.set("placeholder"+strconv.Itoa(i), field)
	}
	return made
}

func (in *inventor) array(s shape, depth, variant int, full bool) *node {
	length := len(s.prefix)
	if full {
		length = max(length, 1)
	}
	var contains subschemas
	for _, part := range s.parts {
		length = atLeast(atLeast(length, part.MinItems), part.MinContains)
		contains = append(contains, present(part.Contains)...)
	}
	made := newArray()
	for i := 0; i < length && in.attempts <= maxAttempts; i++ {
		item, _ := in.value(slices.Concat(s.item(i), contains), depth+1, variant+i)
		made.items = append(made.items, item)
	}
	return made
}

func atLeast(count int, bound *int) int {
	if bound == nil {
		return count
	}
	return max(count, *bound)
}
