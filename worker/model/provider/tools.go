package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// function is a tool as both of OpenAI's protocols describe it.
type function struct {
	Type        string          `json:"type,omitempty"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	Strict      *bool           `json:"strict,omitempty"`
}

// fields is a part of a raw turn. What a provider added to it is kept without being understood.
type fields map[string]json.RawMessage

// text gives a field's string, or else its JSON. Servers differ on which of the two arguments are.
func (f fields) text(name string) (text string) {
	if json.Unmarshal(f[name], &text) != nil {
		return string(f[name])
	}
	return text
}

// encode is for values made of strings and of JSON that has been read.
func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// readParts splits a list of blocks, items or tool calls.
func readParts(raw json.RawMessage) (parts []fields, err error) {
	if len(raw) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(raw, &parts); err != nil {
		return nil, fmt.Errorf("read a model's turn: %w", err)
	}
	for _, part := range parts {
		if part == nil {
			return nil, errNoTurn
		}
	}
	return parts, nil
}

// identify gives an id of its own to each call that has none or shares one with any earlier call.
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
	if !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") || !json.Valid([]byte(call.Arguments)) {
		return "{}"
	}
	return call.Arguments
}

// mendFunction makes a call in either of OpenAI's protocols fit for the history, where OpenAI checks names too.
func mendFunction(part fields, call protocol.ToolCall) {
	part["name"], part["arguments"] = encode(model.ToolName(cmp.Or(call.Name, "_"), "")), encode(replayedArguments(call))
}

// resultText marks a failure in words, for the protocols that have no flag for it.
func resultText(result protocol.Message) string {
	if result.IsError {
		return "Error: " + result.Text
	}
	return result.Text
}
