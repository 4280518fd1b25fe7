package schema

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
)

// PlaceholderText is the text of a generated string, unless the schema forbids it.
const PlaceholderText = "[dry run placeholder]"

const (
	// Below this depth a placeholder has only what is required, so that recursion ends.
	fullDepth = 4
	// maxAttempts bounds the search, which could be endless for a schema that no value fits.
	maxAttempts = 20_000
	// maxVariants is how many values are tried for one shape.
	maxVariants = 3
)

// Placeholder generates a value that fits the schema, always the same one. It fills optional fields and lists, so that later
// steps have something to read. If the rules are too complex or impossible, the result is a value that does not fit.
func Placeholder(raw json.RawMessage) json.RawMessage {
	doc, err := load(raw)
	if err != nil {
		return newNull().json()
	}
	return slices.Clone(doc.placeholder())
}

func (d *document) makePlaceholder() json.RawMessage {
	g := generator{doc: d}
	value, _ := g.value(subschemas{d.root}, 0, 0)
	return value.json()
}

type generator struct {
	doc      *document
	attempts int
}

// value tries likely values until the validator accepts one. Different variants give different values if the schema
// allows that, which is needed for lists whose items must be unique.
func (g *generator) value(all subschemas, depth, variant int) (value *node, fits bool) {
	if g.attempts++; g.attempts > maxAttempts || depth > maxDepth/2 {
		return newNull(), false
	}
	shapes := g.doc.shapes(all)
	if depth > fullDepth {
		// Scalars are tried first, because an object would continue the recursion.
		slices.SortStableFunc(shapes, func(a, b shape) int { return a.breadth() - b.breadth() })
	}
	var nearest *node
	for _, s := range shapes {
		for attempt := range max(maxVariants, len(s.values)) {
			made := g.generate(s, depth, variant, attempt)
			if g.doc.accepts(all, made) {
				return made, true
			}
			nearest = cmp.Or(nearest, made)
		}
		for _, example := range g.examples(s) {
			if g.doc.accepts(all, example) {
				return example, true
			}
		}
	}
	return cmp.Or(nearest, newNull()), false
}

func (s shape) breadth() int {
	if s.kind != typeObject {
		return 0
	}
	return len(s.required)
}

func (g *generator) examples(s shape) (examples []*node) {
	for _, part := range s.parts {
		written := g.doc.written(part)
		if listed := written.fields["examples"]; listed != nil {
			examples = append(examples, listed.items...)
		}
		if usual := written.fields["default"]; usual != nil {
			examples = append(examples, usual)
		}
	}
	return examples
}

// generate makes a full value at the first attempt, a minimal value at the second, and other values after that.
func (g *generator) generate(s shape, depth, variant, attempt int) *node {
	full := attempt != 1 && depth <= fullDepth
	switch {
	case s.values != nil:
		return s.values[(variant+attempt)%len(s.values)]
	case s.kind == typeObject:
		return g.object(s, depth, variant+attempt/2, full)
	case s.kind == typeArray:
		return g.array(s, depth, variant+attempt/2, full)
	case s.kind == typeNumber || s.kind == typeInteger:
		return generateNumber(s, variant+attempt)
	case s.kind == typeBoolean:
		return newBool((variant+attempt)%2 == 0)
	case s.kind == typeNull:
		return newNull()
	default:
		return generateString(s, variant+attempt)
	}
}

func (g *generator) object(s shape, depth, variant int, full bool) *node {
	least := 0
	for _, part := range s.parts {
		least = atLeast(least, part.MinProperties)
	}
	made := newObject()
	for _, name := range s.names {
		required := slices.Contains(s.required, name)
		if required || full || len(made.keys) < least {
			if field, fits := g.value(s.properties[name], depth+1, variant); fits || required {
				made.set(name, field)
			}
		}
	}
	for i := 1; len(made.keys) < least && g.attempts <= maxAttempts; i++ {
		field, _ := g.value(s.rest, depth+1, variant)
		made.set("placeholder"+strconv.Itoa(i), field)
	}
	return made
}

func (g *generator) array(s shape, depth, variant int, full bool) *node {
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
	for i := 0; i < length && g.attempts <= maxAttempts; i++ {
		item, _ := g.value(slices.Concat(s.item(i), contains), depth+1, variant+i)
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
