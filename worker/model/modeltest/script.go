package modeltest

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"agentfleet/protocol"
)

// Request is a call that passed the protocol's checks and the server's limits.
type Request struct {
	// Number counts requests from 1, in the order of arrival.
	Number int
	At     time.Time
	Kind   protocol.ProviderKind
	// Tier is the discounted tier that the request asks for, if any.
	Tier   protocol.Tier
	Model  string
	System string
	// Messages are the user's and the model's turns and the tools' results, alike in all protocols. Raw
	// is set, to the signature, on a turn that came back with the signed reasoning that the server gave it.
	Messages []protocol.Message
	// Tools are those offered, and AnswerOnly says that tool_choice forbids them.
	Tools      []protocol.ToolDefinition
	AnswerOnly bool
	// SystemMarks are the offsets in System, and CacheMarks the positions in Messages, that end a prefix which the
	// request marks for the cache.
	SystemMarks, CacheMarks []int
	// Schema is the one sent to be enforced, if any.
	Schema          json.RawMessage
	MaxOutputTokens int64
	Effort          string
	Header          http.Header
	Body            []byte

	cacheRules cacheRules
	// reservedTokens count against the context window in addition to the prompt.
	reservedTokens int64
	// dropsCalls says that the model cannot call a tool, although tool_choice allows it.
	dropsCalls bool
	// anyCallName says that the names of earlier tool calls are not checked.
	anyCallName bool
}

// Input is the first user message: the step's input.
func (r Request) Input() string { return r.Messages[0].Text }

// Turn counts the model's turns so far, so a conversation's first request has 0.
func (r Request) Turn() int { return len(r.withRole(protocol.RoleAssistant)) }

// Results are the tools' messages so far, oldest first.
func (r Request) Results() []protocol.Message { return r.withRole(protocol.RoleTool) }

func (r Request) withRole(role protocol.MessageRole) []protocol.Message {
	return slices.DeleteFunc(slices.Clone(r.Messages), func(message protocol.Message) bool { return message.Role != role })
}

// Turns is a script that gives every conversation these answers in order, and then repeats the last one.
func Turns(answers ...Answer) func(Request) Answer {
	return func(r Request) Answer { return answers[min(r.Turn(), len(answers)-1)] }
}

// Call is an answer that calls one tool, by the name that the request gives it.
func Call(name, arguments string) Answer { return Answer{}.And(name, arguments) }

// And adds a tool call to an answer.
func (a Answer) And(name, arguments string) Answer {
	a.ToolCalls = append(slices.Clip(a.ToolCalls), protocol.ToolCall{Name: name, Arguments: arguments})
	return a
}

// Answer is what a script wants done with a request. The zero value answers at once, with a value
// that fits the request's schema or else with DefaultText. In a batch, Delay, Hold, Drop and BilledStatus do nothing,
// since BatchAnswer has their like.
type Answer struct {
	// Text is cut off, as by a real model, if it passes the request's output limit.
	Text string
	// ToolCalls get an ID if they have none, unless OmitCallIDs is set. Arguments may be cut off, with
	// StopLength or without. As on real servers the calls are silently dropped when the request forbids
	// them, or has a schema in the compatible protocol.
	ToolCalls   []protocol.ToolCall
	OmitCallIDs bool
	// Stop defaults to a normal end.
	Stop protocol.Stop
	// Reason replaces the protocol's word for Stop: the stop_reason, the finish_reason or the status.
	Reason string
	// Empty keeps an empty Text empty, as do StopRefusal and ToolCalls.
	Empty bool
	// Usage is what is billed and reported. A zero Input or Output is counted from the text, at four
	// bytes a token. An Output above the request's limit is lowered to it, and cuts the reply off.
	// The prompt cache takes no part in a call whose input tokens, of any kind, are given here.
	// Regional is billed at a tenth more, and only Anthropic's protocol reports it.
	Usage protocol.Usage
	// FullPrice serves a request for a discounted tier at the usual tier, and the reply says so.
	FullPrice bool
	// HideUsage bills the call but leaves usage out of the reply.
	HideUsage bool
	// Claims is reported instead of the usage that is billed.
	Claims *protocol.Usage

	// Delay, and then Hold until it is closed, keep the request in flight.
	Delay time.Duration
	Hold  <-chan struct{}

	// Fault refuses the request, in the protocol's own form and free of charge.
	Fault Fault
	// RetryAfter goes with a Fault, in whole seconds, rounded up.
	RetryAfter time.Duration
	// Drop bills the call and then cuts the connection in the middle of the reply.
	Drop bool
	// BilledStatus bills the call and then answers with this status, like a gateway that gave up on the call.
	BilledStatus int
	// Handler writes the response itself, free of charge.
	Handler http.HandlerFunc
}

func (a Answer) billed() bool { return a.Fault == "" && a.Handler == nil }

// DefaultText is the reply to a request without a schema, unless the script gives another.
const DefaultText = "The model's answer."

// Fault is a way in which providers refuse a call.
type Fault string

// The faults.
const (
	ServerError     Fault = "server error"
	Overloaded      Fault = "overloaded"
	Unavailable     Fault = "unavailable"
	Forbidden       Fault = "forbidden"
	RateLimited     Fault = "rate limited"
	NoCapacity      Fault = "no flex capacity"
	QuotaSpent      Fault = "quota spent"
	BadKey          Fault = "bad key"
	UnknownModel    Fault = "unknown model"
	BadRequest      Fault = "bad request"
	ContextOverflow Fault = "context overflow"

	unknownBatch Fault = "unknown batch"
	tooLarge     Fault = "too large"
)

type refusal struct {
	status              int
	kind, code, message string
}

var anthropicRefusals = map[Fault]refusal{
	ServerError:     {500, "api_error", "", "Internal server error"},
	Overloaded:      {529, "overloaded_error", "", "Overloaded"},
	Unavailable:     {529, "overloaded_error", "", "Overloaded"},
	Forbidden:       {403, "permission_error", "", "Request blocked"},
	RateLimited:     {429, "rate_limit_error", "", "Too many requests this minute"},
	NoCapacity:      {529, "overloaded_error", "", "Overloaded"},
	QuotaSpent:      {429, "rate_limit_error", "enforced_spend_limit_reached", "The monthly cap is used up"},
	BadKey:          {401, "authentication_error", "", "Invalid key"},
	UnknownModel:    {404, "not_found_error", "", "model: not found"},
	BadRequest:      {400, "invalid_request_error", "", "The request is malformed"},
	ContextOverflow: {400, "invalid_request_error", "", "prompt is too long"},
	unknownBatch:    {404, "not_found_error", "", "No such batch"},
	tooLarge:        {413, "request_too_large", "", "The request has too many bytes"},
}

var openAIRefusals = map[Fault]refusal{
	ServerError:     {500, "server_error", "", "Internal server error"},
	Overloaded:      {503, "server_error", "slow_down", "Overloaded"},
	Unavailable:     {503, "server_error", "server_is_overloaded", "Overloaded"},
	Forbidden:       {403, "invalid_request_error", "", "Request blocked"},
	RateLimited:     {429, "requests", "rate_limit_exceeded", "Too many requests this minute"},
	NoCapacity:      {429, "resource_unavailable", "flex_unavailable", "Nothing is free at this tier"},
	QuotaSpent:      {429, "insufficient_quota", "credit_balance_exhausted", "No credit is left"},
	BadKey:          {401, "invalid_request_error", "invalid_api_key", "Invalid key"},
	UnknownModel:    {404, "invalid_request_error", "model_not_found", "No such model"},
	BadRequest:      {400, "invalid_request_error", "", "The request is malformed"},
	ContextOverflow: {400, "invalid_request_error", "context_length_exceeded", "The input has too many tokens"},
}

// object is a JSON object in a response.
type object = map[string]any

func anthropicError(fault Fault, detail string) (int, object) {
	r := anthropicRefusals[fault]
	inner := object{"type": r.kind, "message": r.message + detail}
	if r.code != "" {
		inner["details"] = object{"error_code": r.code}
	}
	return r.status, object{"type": "error", "error": inner}
}

func openAIError(fault Fault, detail string) (int, object) {
	r := openAIRefusals[fault]
	return r.status, object{"error": object{"type": r.kind, "code": r.code, "param": nil, "message": r.message + detail}}
}

func encode(body object) []byte {
	encoded, _ := json.Marshal(body) // Bodies hold only values that JSON can encode.
	return encoded
}
