package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// patch sets one field of a stored turn, and keeps every other value as the provider sent it. The SDKs' ToParam
// methods are not used for replay, since they drop the fields that they do not know, such as Gemini's signatures.
func patch[T string | json.RawMessage | []json.RawMessage](raw json.RawMessage, path string, value T) json.RawMessage {
	patched, _ := sjson.SetBytes(raw, path, value) // The paths are constants, and the values always encode.
	return patched
}

func isObject(raw string) bool { return strings.HasPrefix(strings.TrimSpace(raw), "{") }

// arguments reads a tool call's arguments, which servers send either as JSON or as a string that holds JSON.
func arguments(raw string) string { return gjson.Parse(raw).String() }

// identify gives a new id to each call whose id is missing or is already used in the conversation.
func identify(calls []protocol.ToolCall, earlier []protocol.Message) {
	taken := map[string]bool{"": true}
	for _, turn := range earlier {
		for _, call := range turn.ToolCalls {
			taken[call.ID] = true
		}
	}
	for i := range calls {
		for n := len(taken); taken[calls[i].ID]; n++ {
			// Mistral's chat templates want exactly nine letters and digits.
			calls[i].ID = fmt.Sprintf("call%05d", n)
		}
		taken[calls[i].ID] = true
	}
}

// replayedArguments replaces arguments that are not an object. Servers parse the history, and would
// refuse every later call of the conversation. The call's result tells the model what was wrong.
func replayedArguments(call protocol.ToolCall) string {
	if !isObject(call.Arguments) || !json.Valid([]byte(call.Arguments)) {
		return "{}"
	}
	return call.Arguments
}

// patchFunction makes a call valid for replay in both of OpenAI's protocols, which also check the names in the history.
func patchFunction(raw json.RawMessage, prefix string, call protocol.ToolCall) json.RawMessage {
	raw = patch(raw, prefix+"name", model.ToolName(cmp.Or(call.Name, "_"), ""))
	return patch(raw, prefix+"arguments", replayedArguments(call))
}

// resultText puts "Error: " before a failed tool's result, for the protocols that have no flag for failure.
func resultText(result protocol.Message) string {
	if result.IsError {
		return "Error: " + result.Text
	}
	return result.Text
}
