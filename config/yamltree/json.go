package yamltree

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"agentfleet/protocol"
)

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
