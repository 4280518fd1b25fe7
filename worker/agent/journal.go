package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"agentfleet/protocol"
)

func usesIn(entries []protocol.Entry) (uses []protocol.ToolUse) {
	for _, entry := range entries {
		if entry.Tool != nil {
			uses = append(uses, *entry.Tool)
		}
	}
	return uses
}

// concluded is false for an intent, and for a use that is yet to be made.
func concluded(use protocol.ToolUse) bool {
	return use.Outcome != protocol.ToolStarted && use.Outcome != protocol.ToolNotRun
}

// journalOf lists the writes that took effect or may have. An intent that nothing follows is unknown.
func journalOf(entries []protocol.Entry) (writes []protocol.ToolUse) {
	type spot struct {
		attempt int
		place   string
	}
	open := map[spot]int{}
	for _, entry := range entries {
		if entry.Tool == nil {
			continue
		}
		use, at := *entry.Tool, spot{entry.Attempt, entry.Tool.Place}
		if use.Outcome == protocol.ToolStarted {
			use.Outcome, open[at] = protocol.ToolUnknown, len(writes)
			writes = append(writes, use)
		} else if i, started := open[at]; started {
			writes[i] = use
			delete(open, at)
		}
	}
	return slices.DeleteFunc(writes, func(use protocol.ToolUse) bool {
		return use.Outcome != protocol.ToolSucceeded && use.Outcome != protocol.ToolUnknown
	})
}

// cutOffAt returns the write that a lost worker had started at a place of this attempt, if one had.
func (a Attempt) cutOffAt(place string) (write protocol.ToolUse, found bool) {
	for _, use := range usesIn(a.Lease.Transcript) {
		if use.Place == place {
			write, found = use, use.Outcome == protocol.ToolStarted
		}
	}
	write.Outcome, write.Output = protocol.ToolUnknown, unknownOutcome
	return write, found
}

// fromJournal answers a write that must not run. One whose outcome is unknown is never repeated. One
// that earlier attempts made n times is answered from the record the first n times in this attempt, so
// a retry adds no write, and an agent can still mean the same write twice.
func (a Attempt) fromJournal(use protocol.ToolUse) (protocol.ToolUse, bool) {
	if use.Effect != protocol.EffectWrite {
		return use, false
	}
	other := func(write protocol.ToolUse) bool {
		return write.Tool != use.Tool || !bytes.Equal(write.Arguments, use.Arguments)
	}
	earlier := slices.DeleteFunc(journalOf(a.Lease.Earlier), other)
	for _, write := range slices.Concat(earlier, journalOf(a.Lease.Transcript)) {
		if !other(write) && write.Outcome == protocol.ToolUnknown {
			use.Outcome, use.Output = protocol.ToolUnknown, unknownOutcome
			return use, true
		}
	}
	for _, made := range usesIn(a.Lease.Transcript) {
		if len(earlier) > 0 && !other(made) && made.Outcome == protocol.ToolReplayed {
			earlier = earlier[1:]
		}
	}
	if len(earlier) == 0 {
		return use, false
	}
	use.Outcome, use.Success, use.Output, use.Structured = protocol.ToolReplayed, true, earlier[0].Output, earlier[0].Structured
	return use, true
}

// canonical spells arguments one way, so that the same call is known again whatever its spacing or key order.
// It escapes for HTML, which makes it a spelling that no encoder changes on the way through the store.
func canonical(arguments json.RawMessage) (json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	var object map[string]any
	if decoder.Decode(&object) != nil || object == nil || len(bytes.TrimSpace(arguments[decoder.InputOffset():])) > 0 {
		return nil, errors.New("its arguments are cut off or are not a JSON object; send them again, whole")
	}
	return json.Marshal(object)
}
