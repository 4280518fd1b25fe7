package model

import (
	"unicode/utf8"

	"agentfleet/protocol"
)

// A chat template adds these tokens to a prompt, and to each turn or tool.
const (
	TemplateTokens = 200
	TurnTokens     = 20
)

// InputEstimate is how much of the context window a conversation's first call probably takes.
func (r Request) InputEstimate() int64 {
	used := TemplateTokens + EstimateTokens(string(r.Schema))
	if len(r.Schema) > 0 && r.AlwaysInWords() {
		used += EstimateTokens(r.SchemaInstruction())
	}
	for _, tool := range r.Tools() {
		used += TurnTokens + EstimateTokens(tool.Name+tool.Description+string(tool.Parameters))
	}
	for _, message := range r.Messages {
		used += TurnTokens + EstimateTokens(message.Text)
	}
	return used
}

// EstimateTokens errs on the high side, since many tokenizers use a whole token for each digit and each symbol.
func EstimateTokens(text string) int64 {
	var words, signs, wide int64
	for _, b := range []byte(text) {
		switch {
		case b >= utf8.RuneSelf:
			wide++
		case b == ' ' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z':
			words++
		default:
			signs++
		}
	}
	return words/protocol.BytesPerToken + wide/2 + signs
}
