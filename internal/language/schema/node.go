package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"agentfleet/protocol"
)

const (
	maxDepth = 100
	// The validator expands numbers into exact fractions, so their size has to be bounded.
	maxNumberBytes    = 400
	maxExponentDigits = 3
)

// The JSON types, by their names in a schema.
const (
	typeObject  = "object"
	typeArray   = "array"
	typeString  = "string"
	typeNumber  = "number"
	typeInteger = "integer"
	typeBoolean = "boolean"
	typeNull    = "null"
)

// node is a JSON value that remembers the order of its keys. Models write fields in the schema's order, so a schema
// that asks for reasons before the verdict must keep that order.
type node struct {
	kind string
	// text is a string's content, or the literal of another scalar.
	text   string
	items  []*node
	keys   []string
	fields map[string]*node
}

func newObject() *node               { return &node{kind: typeObject, fields: map[string]*node{}} }
func newArray(items ...*node) *node  { return &node{kind: typeArray, items: items} }
func newString(text string) *node    { return &node{kind: typeString, text: text} }
func newNumber(literal string) *node { return &node{kind: typeNumber, text: literal} }
func newBool(value bool) *node       { return &node{kind: typeBoolean, text: strconv.FormatBool(value)} }
func newNull() *node                 { return &node{kind: typeNull, text: "null"} }

func (n *node) set(key string, value *node) *node {
	if n.fields[key] == nil {
		n.keys = append(n.keys, key)
	}
	n.fields[key] = value
	return n
}

func parse(data []byte) (*node, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decode(decoder, 0)
}

func decode(decoder *json.Decoder, depth int) (*node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return newString(token), nil
	case bool:
		return newBool(token), nil
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(token.String()), "e")
		if len(token) > maxNumberBytes || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits {
			return nil, fmt.Errorf("the number %s is out of range", shorten(token.String(), 30))
		}
		return newNumber(token.String()), nil
	case json.Delim:
		if depth == maxDepth {
			return nil, fmt.Errorf("it nests more than %d levels deep", maxDepth)
		}
		return decodeMembers(decoder, token, depth+1)
	default:
		return newNull(), nil
	}
}

func decodeMembers(decoder *json.Decoder, open json.Delim, depth int) (*node, error) {
	parent := newArray()
	if open == '{' {
		parent = newObject()
	}
	for decoder.More() {
		member, err := decode(decoder, depth)
		if err != nil {
			return nil, err
		}
		if parent.kind == typeArray {
			parent.items = append(parent.items, member)
			continue
		}
		value, err := decode(decoder, depth)
		if err != nil {
			return nil, err
		}
		parent.set(member.text, value)
	}
	_, err := decoder.Token()
	return parent, err
}

// json returns compact JSON. It does not escape <, > and &, because people and models read it.
func (n *node) json() json.RawMessage { return json.RawMessage(n.encode()) }

func (n *node) encode() string {
	var members []string
	switch n.kind {
	case typeString:
		return protocol.QuoteJSON(n.text)
	case typeArray:
		for _, item := range n.items {
			members = append(members, item.encode())
		}
		return "[" + strings.Join(members, ",") + "]"
	case typeObject:
		for _, key := range n.keys {
			members = append(members, protocol.QuoteJSON(key)+":"+n.fields[key].encode())
		}
		return "{" + strings.Join(members, ",") + "}"
	default:
		return n.text
	}
}

// plain gives the value in the form that the validator accepts.
func (n *node) plain() any {
	switch n.kind {
	case typeObject:
		fields := make(map[string]any, len(n.fields))
		for key, field := range n.fields {
			fields[key] = field.plain()
		}
		return fields
	case typeArray:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain()
		}
		return items
	case typeString:
		return n.text
	case typeNumber:
		return json.Number(n.text)
	case typeBoolean:
		return n.text == "true"
	default:
		return nil
	}
}
