package mcp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
)

// textField holds a result's text beside its structured content, for the steps that read fields.
const textField = "text"

// readResult keeps both the text and the structured content, but only one of them if they say the same.
func readResult(result *sdk.CallToolResult, variables program.Variables, forModel bool) (tool.Output, error) {
	if result.NeedsInput() {
		return tool.Output{}, errors.New("the server asked for more input, which an unattended run cannot give")
	}
	var parts []string
	structured := ""
	if result.StructuredContent != nil {
		encoded, _ := protocol.PlainJSON(result.StructuredContent) // The content came out of a JSON decoder.
		structured = string(encoded)
	}
	for _, content := range result.Content {
		text, binary := describe(content)
		if len(binary) > 0 {
			// Beside an image, the structured content often holds the same bytes again.
			structured = strings.ReplaceAll(structured, `"`+base64.StdEncoding.EncodeToString(binary)+`"`, `"[left out]"`)
		}
		if structured != "" && isJSONOf(text, result.StructuredContent) {
			// The text is preferred, since the SDK has rounded the value's long numbers.
			structured = text
		} else {
			parts = append(parts, text)
		}
	}
	text := strings.Join(parts, "\n")
	switch wraps := wrapsText(result.StructuredContent, text); {
	case structured == "", wraps && (forModel || result.IsError):
	case wraps, strings.TrimSpace(text) == "":
		text = structured
	case forModel || result.IsError:
		// The two parts are redacted separately, since only valid JSON is searched for a secret that is escaped.
		text = variables.Redact(text) + "\n" + variables.Redact(structured)
	default:
		text = withText(structured, variables.Redact(text))
	}
	output := variables.Answer(text)
	if result.IsError {
		return tool.Output{}, errors.New(cmp.Or(output.Text, "the server reported an error, and did not say what it was"))
	}
	return output, nil
}

// isJSONOf reports whether a text is the JSON of a value.
func isJSONOf(text string, value any) bool {
	var spelled any
	return json.Unmarshal([]byte(text), &spelled) == nil && reflect.DeepEqual(spelled, value)
}

// wrapsText recognises content such as {"result": TEXT}, which servers' libraries make of a plain answer.
func wrapsText(value any, text string) bool {
	if fields, _ := value.(map[string]any); len(fields) == 1 {
		for _, only := range fields {
			value = only
		}
	}
	return value == text || isJSONOf(text, value)
}

// withText adds the text as a field, under a name that the structured content does not use.
func withText(structured, text string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(structured), &fields) != nil {
		fields = map[string]json.RawMessage{"result": json.RawMessage(structured)}
	}
	name, quoted := textField, json.RawMessage(protocol.QuoteJSON(text))
	for fields[name] != nil && !bytes.Equal(fields[name], quoted) {
		name = "_" + name
	}
	fields[name] = quoted
	encoded, _ := protocol.PlainJSON(fields) // Every field is valid JSON.
	return string(encoded)
}

// describe gives a part's text, or a note in place of bytes that are not text.
func describe(content sdk.Content) (text string, leftOut []byte) {
	const note = "[%s left out: %s, %d bytes]"
	switch part := content.(type) {
	case *sdk.TextContent:
		return part.Text, nil
	case *sdk.ImageContent:
		return fmt.Sprintf(note, "an image", part.MIMEType, len(part.Data)), part.Data
	case *sdk.AudioContent:
		return fmt.Sprintf(note, "audio", part.MIMEType, len(part.Data)), part.Data
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[a link to %s: %s] %s", part.Name, part.URI, part.Description)), nil
	case *sdk.EmbeddedResource:
		if resource := part.Resource; resource != nil && resource.Blob != nil {
			return fmt.Sprintf(note, resource.URI, resource.MIMEType, len(resource.Blob)), resource.Blob
		} else if resource != nil {
			return resource.Text, nil
		}
	}
	return "[content of an unknown kind left out]", nil
}
