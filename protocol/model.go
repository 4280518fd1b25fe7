package protocol

import (
	"cmp"
	"encoding/json"
	"strings"
	"unicode"
)

// Model is a model with all that is needed to call it and to price the call.
type Model struct {
	Provider Provider `json:"provider"`
	ID       string   `json:"id"`
	// MaxOutputTokens is always set, since a call's highest possible cost depends on it.
	MaxOutputTokens int64 `json:"max_output_tokens"`
	// ContextTokens is the size of the context window, or zero if that is not known.
	ContextTokens int64 `json:"context_tokens,omitempty"`
	// Effort is the reasoning effort to ask for; empty leaves it to the provider.
	Effort string     `json:"effort,omitempty"`
	Price  Price      `json:"price"`
	Limits RateLimits `json:"limits,omitzero"`
	// Economy is the tier that economy work buys the model's calls at. It is empty if the model is not known to have one.
	Economy Tier `json:"economy,omitempty"`
}

// Name is PROVIDER/ID, by which the fleet shares limits and totals spend.
func (m Model) Name() string { return m.Provider.Name + "/" + m.ID }

// Window is the size of the context window, or a common size if the real one is not known.
func (m Model) Window() int64 { return cmp.Or(m.ContextTokens, 128_000) }

// PartTokens is the largest prompt that a step which reads a whole batch sends in one call. The rest of the window is for
// the answer and its repair. A larger prompt than the ceiling would be read less well, and its hold could fill a cap.
func (m Model) PartTokens() int64 {
	const ceiling = 100_000
	return min(m.Window()*5/8, ceiling)
}

// BytesPerToken estimates how much text fits a context window. The value suits code, and is low for prose.
const BytesPerToken = 3

// Rates are prices per million tokens. All four are always filled in.
type Rates struct {
	Input      Money `json:"input"`
	Output     Money `json:"output"`
	CacheRead  Money `json:"cache_read"`
	CacheWrite Money `json:"cache_write"`
}

// Price is what a model charges.
type Price struct {
	Rates
	// Long replaces the rates for the whole of a call whose prompt is over its threshold.
	Long *LongPromptRates `json:"long_prompt,omitempty"`
	// MayBeRegional says that the provider may keep a call in one region without being asked, which costs more.
	// Only the reply shows whether it did.
	MayBeRegional bool `json:"may_be_regional,omitempty"`
}

// Regional gives the price of inference that is kept in one region. Both vendors add a tenth to every rate.
func (p Price) Regional() Price {
	p.MayBeRegional = false
	return p.scaled(func(rate Money) Money { return min(rate+(rate+9)/10, MaxMoney) })
}

// At gives the price at a tier. Every vendor's discounted tier halves every rate.
func (p Price) At(tier Tier) Price {
	if !tier.Discounted() {
		return p
	}
	return p.scaled(func(rate Money) Money { return (rate + 1) / 2 })
}

func (p Price) scaled(scale func(Money) Money) Price {
	each := func(r Rates) Rates {
		return Rates{Input: scale(r.Input), Output: scale(r.Output), CacheRead: scale(r.CacheRead), CacheWrite: scale(r.CacheWrite)}
	}
	if p.Rates = each(p.Rates); p.Long != nil {
		p.Long = &LongPromptRates{Rates: each(p.Long.Rates), Above: p.Long.Above}
	}
	return p
}

// LongPromptRates apply to calls with more than Above input tokens, cached ones included.
type LongPromptRates struct {
	Rates
	Above int64 `json:"above"`
}

// RateLimits are shared by all workers. A zero field sets no limit.
type RateLimits struct {
	RequestsPerMinute int64 `json:"requests_per_minute,omitempty"`
	TokensPerMinute   int64 `json:"tokens_per_minute,omitempty"`
	Concurrency       int64 `json:"concurrency,omitempty"`
	// CountsOutputLimit says that the provider counts a call's output limit, used or not, against TokensPerMinute.
	CountsOutputLimit bool `json:"counts_output_limit,omitempty"`
}

// Usage counts each token of a call exactly once, whichever way the provider reports them.
type Usage struct {
	// Input leaves out the tokens read from or written to the cache.
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	// Output includes reasoning.
	Output int64 `json:"output_tokens"`
	// Regional says that the reply named a region. It is not stored, since a call's record has the rates that applied.
	Regional bool `json:"-"`
	// Tier is the discounted tier that the provider says it billed, if any.
	Tier Tier `json:"tier,omitempty"`
}

// Prompt is all input tokens, cached or not.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Total is all tokens.
func (u Usage) Total() int64 { return u.Prompt() + u.Output }

// MessageRole says who wrote a message.
type MessageRole string

// The roles.
const (
	RoleSystem    MessageRole = "system"
	RoleUser      MessageRole = "user"
	RoleAssistant MessageRole = "assistant"
	// RoleTool answers one of the ToolCalls of the model's turn before it. Each call gets one such message, in order.
	RoleTool MessageRole = "tool"
)

// Message is one turn of a conversation.
type Message struct {
	Role MessageRole `json:"role"`
	Text string      `json:"text"`
	// Stop and Raw are set on a model's turn. Raw is the turn as the provider sent it, replayed
	// unchanged so that thinking blocks and signatures survive.
	Stop      Stop            `json:"stop,omitempty"`
	Raw       json.RawMessage `json:"raw,omitempty"`
	ToolCalls []ToolCall      `json:"tool_calls,omitempty"`
	// StopDetail says more about a turn that did not end well: the provider's stop reason or explanation,
	// or, with StopLength, the context window if that was the limit.
	StopDetail string `json:"stop_detail,omitempty"`
	// SchemaInWords says that the system prompt behind a model's turn had the output schema in it.
	SchemaInWords bool `json:"schema_in_words,omitempty"`
	// Tokens is the most that the model wrote in the turn. Reasoning is billed again when it is replayed,
	// and since it is encrypted, its size in Raw does not show its number of tokens.
	Tokens int64 `json:"tokens,omitempty"`
	// Tools is set on the system message. It is kept with the conversation because providers bind a
	// model's reasoning to the tools that it was shown.
	Tools []ToolDefinition `json:"tools,omitempty"`
	// Skills and Varying are set on the system message. Varying counts the bytes at the end of Text that
	// were chosen for this conversation, and so are of no use in another's cache.
	Skills  []string `json:"skills,omitempty"`
	Varying int      `json:"varying,omitempty"`
	// Purpose is set on a message that the fleet adds to a conversation under way, other than a request to repair an answer.
	Purpose Purpose `json:"purpose,omitempty"`
	// CallID and IsError are set on a tool's message.
	CallID  string `json:"call_id,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
}

// Purpose says why the fleet added a message to a conversation.
type Purpose string

// The purposes.
const (
	// PurposeCheck and PurposePaths send an agent back to work, since its change failed the check or its answer cites no real file.
	PurposeCheck Purpose = "check"
	PurposePaths Purpose = "paths"
	// PurposeRecap restates the task and the work so far. Later calls leave out all between the system message and this one.
	PurposeRecap Purpose = "recap"
)

// IsBlank reports whether the message has no text that can be seen.
func (m *Message) IsBlank() bool {
	return !strings.ContainsFunc(m.Text, func(r rune) bool { return !unicode.IsSpace(r) && !unicode.In(r, unicode.Cc, unicode.Cf) })
}

// Stop says why a model's turn ended.
type Stop string

// The ways in which a turn ends.
const (
	StopEnd Stop = "end"
	// StopLength is a reply cut off by the output limit or the context window.
	StopLength Stop = "length"
	// StopRefusal is a reply that the model or the provider's filter withheld.
	StopRefusal Stop = "refusal"
	// StopBadCall is a reply with a tool call that cannot be run: one written as text, or one that the provider rejected.
	StopBadCall Stop = "bad_tool_call"
	// StopBadSchema is a reply on which the provider failed to enforce the output schema.
	StopBadSchema Stop = "bad_schema"
	// StopAborted is a reply that the provider interrupted, or ended for a reason that is not known to be good.
	StopAborted Stop = "aborted"
)
