package provider

import (
	"fmt"

	"agentfleet/worker/model"
)

// vLLM and others refuse a call whose prompt and output limit together exceed the context window. Only the
// server can count the prompt's tokens, so the limit is fitted to an estimate, and lowered if that was too low.

// An estimate never lowers the limit below this fraction of the window, since the estimate may be too high.
const leastWindowShare = 8

// fitWindow lowers the output limit to what the context window probably has left beside the prompt.
func (p *prompt) fitWindow() {
	window := p.model.ContextTokens
	least := max(window/leastWindowShare, model.MinOutputTokens)
	if window == 0 || p.maxOutput <= least {
		return
	}
	used := model.TemplateTokens + model.EstimateTokens(p.system) + model.EstimateTokens(string(p.enforced))
	for _, tool := range p.tools {
		used += model.TurnTokens + model.EstimateTokens(tool.Name+tool.Description+string(tool.Parameters))
	}
	for _, turn := range p.turns {
		used += model.TurnTokens + max(model.EstimateTokens(turn.Text), model.EstimateTokens(string(turn.Raw)))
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
