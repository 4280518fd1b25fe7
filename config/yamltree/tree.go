// Package yamltree reads a YAML file into a bounded tree that keeps each value's line and each
// mapping's order. Aliases and merge keys are already expanded in it.
package yamltree

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"agentfleet/protocol"
)

// The limits apply after aliases are expanded, so that a small file cannot expand into a huge tree.
const (
	// MaxDepth bounds how deep lists and mappings nest.
	MaxDepth = 64
	// maxValues bounds the keys and values of a file.
	maxValues = 50_000
	// maxTextBytes bounds the text of those keys and values.
	maxTextBytes = 4 << 20
)

// Kind is the type of a value.
type Kind int

// The kinds of value. A date is a String.
const (
	Null Kind = iota
	String
	Number
	Bool
	List
	Mapping
)

// Node is a value.
type Node struct {
	Kind Kind
	Line int
	// Text is a scalar as its author wrote it, without any quotes.
	Text    string
	Items   []*Node
	Entries []Entry
}

// Entry is a key of a mapping, on Line, with its value.
type Entry struct {
	Key   string
	Line  int
	Value *Node
}

// Fault is something wrong with a file. Line is zero when it concerns the whole file.
type Fault struct {
	Line    int
	Message string
}

// Parse reads a file's one document. The node is nil if the faults left nothing to read.
func Parse(text string) (*Node, []Fault) {
	documents, err := decode(text)
	switch {
	case err != nil:
		return nil, []Fault{syntaxFault(text, err)}
	case len(documents) == 0:
		return &Node{}, nil
	case len(documents) > 1:
		return nil, []Fault{{documents[1].Line, "a second YAML document starts here; give it a file of its own"}}
	}
	var b builder
	root := b.build(documents[0], 0)
	if b.overLimit != nil {
		return nil, []Fault{*b.overLimit}
	}
	return root, b.faults
}

type builder struct {
	values, textBytes int
	faults            []Fault
	overLimit         *Fault
}

func (b *builder) fault(line int, format string, args ...any) {
	b.faults = append(b.faults, Fault{line, fmt.Sprintf(format, args...)})
}

func (b *builder) admits(raw *yaml.Node, depth int) bool {
	b.values++
	b.textBytes += len(raw.Value)
	var limit string
	switch {
	case b.overLimit != nil:
		return false
	case depth > MaxDepth:
		limit = fmt.Sprintf("%d levels of nesting", MaxDepth)
	case b.values > maxValues:
		limit = fmt.Sprintf("%d values", maxValues)
	case b.textBytes > maxTextBytes:
		limit = fmt.Sprintf("%d MiB of text", maxTextBytes>>20)
	default:
		return true
	}
	b.overLimit = &Fault{raw.Line, "the file is over the limit of " + limit + ", counting each alias as a copy of what it names"}
	return false
}

func (b *builder) build(raw *yaml.Node, depth int) *Node {
	if raw.Kind == yaml.AliasNode {
		raw = raw.Alias
	}
	node := &Node{Line: raw.Line}
	if !b.admits(raw, depth) {
		return node
	}
	switch tag := raw.ShortTag(); tag {
	case "!!null":
		node.Text = raw.Value
	case "!!bool":
		node.Kind, node.Text = Bool, raw.Value
	case "!!int", "!!float":
		node.Kind, node.Text = Number, raw.Value
	case "!!str", "!!timestamp", "!!merge":
		node.Kind, node.Text = String, raw.Value
	case "!!seq":
		node.Kind = List
		for _, item := range raw.Content {
			node.Items = append(node.Items, b.build(item, depth+1))
		}
	case "!!map":
		node.Kind, node.Entries = Mapping, b.entries(raw.Content, depth+1)
	default:
		b.fault(raw.Line, "YAML tags are not supported; put text that starts with ! in quotes")
	}
	return node
}

func (b *builder) entries(content []*yaml.Node, depth int) []Entry {
	var entries, merged []Entry
	lines := map[string]int{}
	for i := 0; i+1 < len(content); i += 2 {
		key, value := b.build(content[i], depth), b.build(content[i+1], depth)
		first, repeated := lines[key.Text]
		switch {
		case content[i].ShortTag() == "!!merge":
			merged = append(merged, b.merge(value)...)
		case key.Kind == List || key.Kind == Mapping:
			b.fault(key.Line, "a key must be plain text; put text that starts with { or [ in quotes")
		case repeated:
			b.fault(key.Line, "key %q is given twice, first on line %d", key.Text, first)
		default:
			lines[key.Text] = key.Line
			entries = append(entries, Entry{key.Text, key.Line, value})
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.Key]; !overridden {
			lines[entry.Key] = entry.Line
			entries = append(entries, entry)
		}
	}
	return entries
}

func (b *builder) merge(value *Node) []Entry {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	var entries []Entry
	for _, source := range sources {
		if source.Kind != Mapping {
			b.fault(source.Line, "<< takes a mapping or a list of mappings")
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}

// Float reads a finite number in any of YAML's spellings, quoted or not.
func (n *Node) Float() (float64, bool) {
	var value *float64
	plain := yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	if plain.Decode(&value) != nil || value == nil || math.IsNaN(*value) || math.IsInf(*value, 0) {
		return 0, false
	}
	return *value, true
}

// JSON writes the value with its keys in the file's order. A number that JSON cannot hold, such as
// .inf, becomes a string.
func (n *Node) JSON() json.RawMessage { return json.RawMessage(n.encode()) }

func (n *Node) encode() string {
	var members []string
	switch n.Kind {
	case Null:
		return "null"
	case Bool:
		return strconv.FormatBool(strings.EqualFold(n.Text, "true"))
	case Number:
		return n.encodeNumber()
	case List:
		for _, item := range n.Items {
			members = append(members, item.encode())
		}
		return "[" + strings.Join(members, ",") + "]"
	case Mapping:
		for _, entry := range n.Entries {
			members = append(members, protocol.QuoteJSON(entry.Key)+":"+entry.Value.encode())
		}
		return "{" + strings.Join(members, ",") + "}"
	default:
		return protocol.QuoteJSON(n.Text)
	}
}

func (n *Node) encodeNumber() string {
	value, finite := n.Float()
	switch {
	case !finite:
		return protocol.QuoteJSON(n.Text)
	case json.Valid([]byte(n.Text)):
		// The text is copied, so that a long integer keeps all its digits.
		return n.Text
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
