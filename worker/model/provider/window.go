package provider

import (
	"fmt"
	"unicode/utf8"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// vLLM and others refuse a call whose prompt and output limit together exceed the context window. Only the
// server can count the prompt's tokens, so the limit is fitted to an estimate, and lowered if that was too low.

const (
	// An estimate never lowers the limit below this fraction of the window, since the estimate may be too high.
	leastWindowShare = 8
	// templateTokens and turnTokens are what a chat template adds to a prompt and to each turn or tool.
	templateTokens, turnTokens = 200, 20
)

// fitWindow lowers the output limit to what the context window probably has left beside the prompt.
func (p *prompt) fitWindow() {
	window := p.model.ContextTokens
	least := max(window/leastWindowShare, model.MinOutputTokens)
	if window == 0 || p.maxOutput <= least {
		return
	}
	used := templateTokens + estimateTokens(p.system) + estimateTokens(string(p.enforced))
	for _, tool := range p.tools {
		used += turnTokens + estimateTokens(tool.Name+tool.Description+string(tool.Parameters))
	}
	for _, turn := range p.turns {
		used += turnTokens + max(estimateTokens(turn.Text), estimateTokens(string(turn.Raw)))
	}
	p.lowerOutput(max(window-used, least))
}

// refitWindow lowers the output limit after a refusal. It reports false if the context window cannot have been the cause.
func (p *prompt) refitWindow(inputBound int64) bool {
	certain := p.model.ContextTokens - inputBound
	return p.model.ContextTokens > 0 && p.lowerOutput(max(certain, p.maxOutput/4, model.MinOutputTokens))
}

func (p *prompt) lowerOutput(limit int64) bool {
	if limit >= p.maxOutput {
		return false
	}
	p.maxOutput, p.windowBound = limit, true
	return true
}

// windowCause names the context window if it cut a reply off, and is otherwise empty.
func (p *prompt) windowCause(stopReason string) string {
	if !p.windowBound && stopReason != "model_context_window_exceeded" && stopReason != "model_length" {
		return ""
	}
	return fmt.Sprintf("the model's context window (context_tokens: %d)", p.model.Window())
}

// estimateTokens errs on the high side, since many tokenizers use a whole token for each digit and each symbol.
func estimateTokens(text string) int64 {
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
