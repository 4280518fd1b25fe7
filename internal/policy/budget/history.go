package budget

import "agentfleet/protocol"

// History sums the answered calls of one agent on one model.
type History struct {
	Calls int64
	// Prompt is the input tokens counted by the provider, and InputBound what was reserved for them.
	Prompt, InputBound int64
	Output, PeakOutput int64
}

// ExpectedTokens is what a call counts against a token limit until its real usage is known. Counting
// the worst case would leave most of the limit unused, so that is done only while nothing is known.
func (h History) ExpectedTokens(limits protocol.RateLimits, inputBound, outputLimit int64) int64 {
	if h.Calls == 0 || h.InputBound == 0 {
		return inputBound + outputLimit
	}
	const margin = 1.2
	input := float64(inputBound) * float64(h.Prompt) / float64(h.InputBound)
	output := outputLimit
	if !limits.CountsOutputLimit {
		output = min(int64(margin*float64(h.Output)/float64(h.Calls)), outputLimit)
	}
	return min(int64(input*margin), inputBound) + output
}

// CountedTokens is what a call counts against a token limit once its usage is known.
func CountedTokens(limits protocol.RateLimits, usage protocol.Usage, outputLimit int64) int64 {
	if limits.CountsOutputLimit && usage.Total() > 0 {
		return usage.Prompt() + outputLimit
	}
	return usage.Total()
}
