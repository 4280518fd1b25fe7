package protocol

import "cmp"

// ToolFailures counts an answer's tool calls that failed, were refused or were cut off. An agent continues after such
// a call, so its answer may be based on incomplete information.
type ToolFailures struct {
	Failed int `json:"failed"`
	// Last describes the last failed call: the tool's name and the start of the error.
	Last string `json:"last,omitempty"`
}

// Plus adds the calls of a later step.
func (f ToolFailures) Plus(later ToolFailures) ToolFailures {
	return ToolFailures{Failed: f.Failed + later.Failed, Last: cmp.Or(later.Last, f.Last)}
}
