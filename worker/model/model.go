// Package model has the types of a model call: the request, the reply and the classes of error.
// It imports no provider's SDK; the adapters are in package provider.
package model

import (
	"bytes"
	"context"
	"encoding/json"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// MinOutputTokens is the lowest output limit that every provider takes.
const MinOutputTokens = 16

// What providers add to a prompt, in tokens: a chat template's preamble, the marks around each turn,
// and their own instructions for structured output and for tools.
const (
	requestOverhead = 200
	messageOverhead = 40
	schemaOverhead  = 400
	toolsOverhead   = 1000
)

// Caller calls models. It is safe for concurrent use, and leaves retries to the code that calls it.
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
	// take tools and a schema together, the schema is enforced only with AnswerOnly.
	AnswerOnly bool
	// MaxOutputTokens is this call's limit, which a budget may have lowered. Zero means the model's.
	MaxOutputTokens int64
	// Tier is empty for the usual price. Only Batches sets protocol.TierBatch.
	Tier protocol.Tier
	// Lone says that no other conversation will start with the same system prompt soon, so caching the prompt would
	// pay only if this conversation goes on.
	Lone bool
	// NewKey has an api_key_command run for this call alone, which shows whether the command still works.
	NewKey bool
	// LastTurn says that the conversation gets no turn after this one.
	LastTurn bool
	// SchemaRefused says that the model is known to refuse to enforce the schema, which is then sent in words.
	SchemaRefused bool
}

// Reply is a model's turn. A turn that was cut off or refused is a reply too, since it is billed.
type Reply struct {
	Message protocol.Message
	Usage   protocol.Usage
	// UsageKnown is false if the provider reported no usage. The call is billed all the same.
	UsageKnown bool
	RequestID  string
	// SchemaRefused says that the schema was sent in words, because the model refuses to enforce it.
	SchemaRefused bool
}

// Tools gives the tools that the conversation began with.
func (r Request) Tools() []protocol.ToolDefinition {
	if len(r.Messages) == 0 {
		return nil
	}
	return r.Messages[0].Tools
}

// Cacheable reports whether the request opens a conversation with a shared prompt that costs more to cache, and less to read.
func (r Request) Cacheable() bool {
	// No vendor caches fewer than 512 tokens.
	const leastBytes = 512 * protocol.BytesPerToken
	price := r.Model.Price
	if len(r.Messages) != 2 || price.CacheWrite <= price.Input || price.CacheRead >= price.Input {
		return false
	}
	system := r.Messages[0]
	return len(system.Text)-system.Varying+len(r.Schema)+r.toolsBound() >= leastBytes
}

// SchemaInstruction is the schema "in words": a text for the system prompt that asks the model to follow the schema.
func (r Request) SchemaInstruction() string {
	instruction := "Answer with one JSON value that fits this JSON Schema, and with nothing else:\n" + string(r.Schema)
	if len(r.Tools()) > 0 {
		return "Call tools for as long as you need them. The rest applies to your final answer only. " + instruction
	}
	return instruction
}

// AlwaysInWords reports whether the schema goes into the system prompt even when it is enforced. Where reasoning
// is bound to the system prompt, that prompt must not change if a later call's schema is refused.
func (r Request) AlwaysInWords() bool {
	spec := r.Model.Provider.Kind.Spec()
	return spec.HidesSchema || spec.BindsReasoning && len(r.Tools()) > 0
}

// InputBound is the most input tokens that the call can be billed for. No token is shorter than a
// byte, so the bound is the size of the request, plus what providers add, plus the encrypted reasoning of earlier turns.
func (r Request) InputBound() int64 {
	bound := int64(requestOverhead + r.toolsBound())
	for _, message := range r.Messages {
		shown, marks := encodedSize(message.Text)+len(message.CallID), messageOverhead
		for _, call := range message.ToolCalls {
			shown += len(call.Name) + encodedSize(call.Arguments)
			// Chat templates name the tool again beside its result.
			marks += messageOverhead + len(call.ID) + len(call.Name)
		}
		bound += int64(marks + max(shown, len(message.Raw)))
		if len(message.Raw) > 0 {
			bound += message.Tokens
		}
	}
	if len(r.Schema) > 0 {
		enforced, inWords := len(schema.Reduce(r.Schema, r.Model.Provider.Kind)), encodedSize(r.SchemaInstruction())
		if r.AlwaysInWords() {
			bound += int64(schemaOverhead + enforced + inWords)
		} else {
			bound += int64(schemaOverhead + max(enforced, inWords))
		}
	}
	return bound
}

func (r Request) toolsBound() (bound int) {
	for _, tool := range r.Tools() {
		parameters := ToolParameters(tool.Parameters, r.Model.Provider.Kind)
		// Some chat templates give each value an indented line of its own.
		indents := 2 * bytes.Count(parameters, []byte(","))
		bound += 2*messageOverhead + len(tool.Name) + encodedSize(tool.Description) + len(parameters) + indents
	}
	if bound == 0 {
		return 0
	}
	return bound + toolsOverhead
}

func encodedSize(text string) int {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return len(encoded)
}
