// Package model is the vocabulary of a model call: the request, the reply and the classes of error.
// It imports no provider's SDK; the adapters are in package provider.
package model

import (
	"context"
	"encoding/json"

	"agentfleet/internal/schema"
	"agentfleet/protocol"
)

// MinOutputTokens is the lowest output limit that every provider takes.
const MinOutputTokens = 16

// What providers add to a prompt, in tokens: a chat template's preamble, the marks around each turn,
// and their own instructions for structured output.
const (
	requestOverhead = 200
	messageOverhead = 40
	schemaOverhead  = 400
)

// Caller calls models. It is safe for concurrent use, and leaves retrying to its user.
type Caller interface {
	// Call returns a reply or a *Error, also when ctx ends.
	Call(ctx context.Context, request Request) (Reply, error)
}

// Request is one call.
type Request struct {
	Model protocol.Model
	// Messages is the conversation so far, system prompt first.
	Messages []protocol.Message
	// Schema is the whole output schema, or empty for a reply in free text. Read the reply with schema.Read.
	Schema json.RawMessage
	// AnswerOnly asks for an answer that calls none of the system message's tools. Where a server cannot
	// take tools and a schema together, only such a call has its schema enforced.
	AnswerOnly bool
	// MaxOutputTokens is this call's limit, which a budget may have lowered. Zero means the model's.
	MaxOutputTokens int64
}

// Reply is a model's turn. A turn that was cut off or refused is a reply too, since it is billed.
type Reply struct {
	Message protocol.Message
	Usage   protocol.Usage
	// UsageKnown is false if the provider reported no usage. The call was not free for that.
	UsageKnown bool
	RequestID  string
}

// SchemaInstruction asks for the schema in words, for a provider that will not show it to the model.
func (r Request) SchemaInstruction() string {
	return "Answer with one JSON value that fits this JSON Schema, and with nothing else:\n" + string(r.Schema)
}

// InputBound is the most input tokens that the call can be billed for. No token is shorter than a
// byte, so it is the size of what is sent plus what providers add.
func (r Request) InputBound() int64 {
	bound := requestOverhead
	for _, message := range r.Messages {
		bound += messageOverhead + max(encodedSize(message.Text), len(message.Raw))
	}
	if len(r.Schema) > 0 {
		enforced, inWords := len(schema.Reduce(r.Schema, r.Model.Provider.Kind)), encodedSize(r.SchemaInstruction())
		if r.Model.Provider.Kind == protocol.KindCompatible {
			bound += schemaOverhead + enforced + inWords
		} else {
			bound += schemaOverhead + max(enforced, inWords)
		}
	}
	return int64(bound)
}

func encodedSize(text string) int {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return len(encoded)
}
