package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// journal indexes a step's uses of tools so far, to decide whether the next write may run.
type journal struct {
	// earlier holds the writes of earlier attempts that this attempt has not replayed yet.
	earlier map[sameCall][]protocol.ToolUse
	// latest is the last record at each place.
	latest map[string]*protocol.ToolUse
	// uncertain counts the conversation's writes that have no known outcome.
	uncertain map[sameCall]int
	// made counts this attempt's concluded uses, and madeInside those within the tool pipeline at a place.
	made       int
	madeInside map[string]int
}

// sameCall is what makes two writes the same.
type sameCall struct{ tool, arguments string }

// callOf applies JSON's escapes for HTML, since arguments that were read from the store may have them.
func callOf(use *protocol.ToolUse) sameCall {
	var arguments bytes.Buffer
	json.HTMLEscape(&arguments, use.Arguments)
	return sameCall{use.Tool, arguments.String()}
}

// concluded is false for an intent, and for a use that is yet to be made.
func concluded(use *protocol.ToolUse) bool {
	return use != nil && use.Outcome != protocol.ToolStarted && use.Outcome != protocol.ToolNotRun
}

// tookEffect reports whether a use is a write that happened or may have.
func tookEffect(use *protocol.ToolUse) bool {
	if use == nil || use.Effect != protocol.EffectWrite {
		return false
	}
	// Transcript.Journal leaves an intent, with an ID, only where no outcome followed it.
	return use.Success || isUnknown(*use) || use.Write != "" && use.Outcome == protocol.ToolStarted
}

func newJournal(earlier []protocol.ToolWrite) journal {
	j := journal{
		earlier: map[sameCall][]protocol.ToolUse{}, latest: map[string]*protocol.ToolUse{}, uncertain: map[sameCall]int{}, madeInside: map[string]int{},
	}
	j.expect(earlier)
	return j
}

// expect has each of the writes replayed once, if it is called for again.
func (j *journal) expect(writes []protocol.ToolWrite) {
	for _, write := range writes {
		call := callOf(&write.ToolUse)
		j.earlier[call] = append(j.earlier[call], write.ToolUse)
	}
}

// add indexes a use. own is false for a use that an earlier attempt made.
func (j *journal) add(use *protocol.ToolUse, own bool) {
	switch intent := j.intentAt(use.Place); {
	// A write that comes from Transcript.Journal has its outcome in place of its intent.
	case use.Outcome == protocol.ToolStarted, use.Write != "" && isUnknown(*use):
		j.uncertain[callOf(use)]++
	case intent != nil && use.Outcome != protocol.ToolUnknown:
		j.uncertain[callOf(intent)]--
	case own && use.Outcome == protocol.ToolReplayed && len(j.earlier[callOf(use)]) > 0:
		call := callOf(use)
		j.earlier[call] = j.earlier[call][1:]
	}
	j.latest[use.Place] = use
	if own && concluded(use) && use.Resource != pipelineResource {
		j.made++
		for i, letter := range use.Place {
			if letter == '/' {
				j.madeInside[use.Place[:i]]++
			}
		}
	}
}

// intentAt returns the write that was started at a place and has no outcome, if there is one.
func (j *journal) intentAt(place string) *protocol.ToolUse {
	if use := j.latest[place]; use != nil && use.Outcome == protocol.ToolStarted {
		return use
	}
	return nil
}

// answer gives the result of a write that must not run. A write whose outcome is unknown is never repeated.
// A write that earlier attempts made n times is replayed from the record for its first n calls in this attempt. So
// a retry adds no write, and an agent can still make the same write twice on purpose.
func (j *journal) answer(use protocol.ToolUse) (protocol.ToolUse, bool) {
	if use.Effect != protocol.EffectWrite {
		return use, false
	}
	call := callOf(&use)
	earlier := j.earlier[call]
	switch settled := j.latest[use.Place]; {
	case settled != nil && settled.Verdict != nil && settled.Verdict.Happened:
		earlier = []protocol.ToolUse{*settled}
	case j.uncertain[call] > 0, slices.ContainsFunc(earlier, isUnknown):
		return asUnknown(use, tool.ErrCutOff), true
	case len(earlier) == 0:
		return use, false
	}
	use.Outcome, use.Success, use.Output, use.Structured = protocol.ToolReplayed, true, earlier[0].Output, earlier[0].Structured
	use.AlsoReads = earlier[0].AlsoReads
	return use, true
}

func isUnknown(write protocol.ToolUse) bool { return write.Outcome == protocol.ToolUnknown }

func asUnknown(write protocol.ToolUse, cause error) protocol.ToolUse {
	// An ID that was stored with the outcome would list the write a second time, if its intent is another attempt's.
	write.Outcome, write.Write = protocol.ToolUnknown, ""
	write.Output = "its outcome is unknown (" + cause.Error() + "). It may have taken effect, so it is not repeated"
	return write
}

// canonical spells arguments one way, so that the same call is recognised whatever its spacing or key order.
func canonical(arguments json.RawMessage) (json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	var object map[string]any
	if decoder.Decode(&object) != nil || object == nil || len(bytes.TrimSpace(arguments[decoder.InputOffset():])) > 0 {
		return nil, errors.New("its arguments are cut off or are not a JSON object; send them again, whole")
	}
	return protocol.PlainJSON(object)
}
