package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/protocol"
	"agentfleet/worker/tool"
	"agentfleet/worker/tool/program"
)

func readResult(result *sdk.CallToolResult, variables program.Variables) (tool.Output, error) {
	if result.NeedsInput() {
		return tool.Output{}, errors.New("the server asked for more input, which an unattended run cannot give")
	}
	parts, binary := make([]string, len(result.Content)), false
	for i, content := range result.Content {
		var leftOut bool
		parts[i], leftOut = describe(content)
		binary = binary || leftOut
	}
	text := strings.Join(parts, "\n")
	// Beside an image, the structured form holds the same bytes again. An error's words are in its text.
	if result.StructuredContent != nil && !binary && (!result.IsError || text == "") {
		text = structured(result.StructuredContent, text)
	}
	output := variables.Answer(text)
	if result.IsError {
		return tool.Output{}, errors.New(cmp.Or(output.Text, "the server reported an error, and did not say what it was"))
	}
	return output, nil
}

// structured prefers a text that spells the same value, since the SDK has rounded the value's long numbers.
func structured(value any, text string) string {
	var spelled any
	if json.Unmarshal([]byte(text), &spelled) == nil && reflect.DeepEqual(spelled, value) {
		return text
	}
	encoded, _ := protocol.PlainJSON(value) // It came out of a JSON decoder.
	return string(encoded)
}

// describe gives a part's text, or a note in place of bytes that are not text.
func describe(content sdk.Content) (text string, leftOut bool) {
	const note = "[%s left out: %s, %d bytes]"
	switch part := content.(type) {
	case *sdk.TextContent:
		return part.Text, false
	case *sdk.ImageContent:
		return fmt.Sprintf(note, "an image", part.MIMEType, len(part.Data)), true
	case *sdk.AudioContent:
		return fmt.Sprintf(note, "audio", part.MIMEType, len(part.Data)), true
	case *sdk.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[a link to %s: %s] %s", part.Name, part.URI, part.Description)), false
	case *sdk.EmbeddedResource:
		if resource := part.Resource; resource != nil && resource.Blob != nil {
			return fmt.Sprintf(note, resource.URI, resource.MIMEType, len(resource.Blob)), true
		} else if resource != nil {
			return resource.Text, false
		}
	}
	return "[content of an unknown kind left out]", true
}
