package yamltree

import (
	"bytes"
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
func (n *Node) JSON() json.RawMessage {
	var out bytes.Buffer
	n.writeJSON(&out)
	return out.Bytes()
}

func (n *Node) writeJSON(out *bytes.Buffer) {
	switch n.Kind {
	case Null:
		out.WriteString("null")
	case Bool:
		out.WriteString(strconv.FormatBool(strings.EqualFold(n.Text, "true")))
	case String:
		writeString(out, n.Text)
	case Number:
		n.writeNumber(out)
	case List:
		out.WriteByte('[')
		for i, item := range n.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out)
		}
		out.WriteByte(']')
	case Mapping:
		out.WriteByte('{')
		for i, entry := range n.Entries {
			if i > 0 {
				out.WriteByte(',')
			}
			writeString(out, entry.Key)
			out.WriteByte(':')
			entry.Value.writeJSON(out)
		}
		out.WriteByte('}')
	}
}

func (n *Node) writeNumber(out *bytes.Buffer) {
	switch value, finite := n.Float(); {
	case !finite:
		writeString(out, n.Text)
	case json.Valid([]byte(n.Text)):
		// The text is copied, so that a long integer keeps all its digits.
		out.WriteString(n.Text)
	default:
		out.WriteString(strconv.FormatFloat(value, 'f', -1, 64))
	}
}

// writeString leaves out the escapes meant for HTML, since models read this text.
func writeString(out *bytes.Buffer, text string) {
	quoted, _ := protocol.PlainJSON(text) // A string always encodes.
	out.Write(quoted)
}
