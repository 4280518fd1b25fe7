package store

import (
	"strings"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// attemptDraft is a draft and the attempt that wrote it.
type attemptDraft struct {
	protocol.Draft
	Attempt int `json:"attempt"`
}

// Draft returns what a step wants written to the ticket. Only the draft of the attempt that answered counts.
func (r *Run) Draft(step string) protocol.Draft {
	draft, state := txn.Decode[attemptDraft](r.Stored, draftField+step), r.Steps[step]
	if !state.Status.Answered() || draft.Attempt != state.Attempts {
		return protocol.Draft{}
	}
	return draft.Draft
}

func (r *Run) hasDrafts() bool {
	for name := range r.Stored.Values {
		if strings.HasPrefix(name, draftField) {
			return true
		}
	}
	return false
}
