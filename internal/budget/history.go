package budget

// History sums the answered calls of one agent on one model.
type History struct {
	Calls int64
	// Prompt is the input tokens counted by the provider, and InputBound what was reserved for them.
	Prompt, InputBound int64
	Output, PeakOutput int64
}

// ExpectedTokens is what a call counts against a token limit until its real usage is known. Counting
// the worst case would leave most of the limit unused, so that is done only while nothing is known.
func (h History) ExpectedTokens(inputBound, outputLimit int64) int64 {
	if h.Calls == 0 || h.InputBound == 0 {
		return inputBound + outputLimit
	}
	const margin = 1.2
	input := float64(inputBound) * float64(h.Prompt) / float64(h.InputBound)
	output := float64(h.Output) / float64(h.Calls)
	return min(int64(input*margin), inputBound) + min(int64(output*margin), outputLimit)
}
