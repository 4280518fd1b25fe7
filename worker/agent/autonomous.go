package agent

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"agentfleet/internal/store"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

const (
	autonomy = "You work on this ticket alone, and nobody will answer a question. Keep going until the work is done or " +
		"cannot be taken further, then call the finish tool."
	carryOn = "Carry on. If the work is done or cannot be taken further, call the finish tool."
)

// finishTool has no Run: a call of it that passes Check ends the conversation.
var finishTool = tool.Tool{
	Name: "finish", Effect: protocol.EffectIdempotent, Resource: "run",
	Description: "Ends your work on the ticket. Call it once, last.",
	Parameters: json.RawMessage(`{"type":"object","properties":{` +
		`"summary":{"type":"string","description":"What you did, what you found and what is left"},` +
		`"comment":{"type":"string","description":"A comment for the ticket, which a person reviews before it is posted. ` +
		`Defaults to the summary"}},"required":["summary"]}`),
	Check: func(arguments json.RawMessage) error {
		_, err := readFinish(arguments)
		return err
	},
}

// withArtifacts widens a copy of the grant, since the same agent may be an ordinary step elsewhere in the plan.
func withArtifacts(grant protocol.Grant) protocol.Grant {
	if !slices.Contains(grant.Tools, protocol.ArtifactTool) {
		grant.Tools = append(slices.Clone(grant.Tools), protocol.ArtifactTool)
	}
	return grant
}

type finishArguments struct {
	Summary string `json:"summary"`
	Comment string `json:"comment"`
}

func readFinish(arguments json.RawMessage) (finish finishArguments, err error) {
	if json.Unmarshal(arguments, &finish) != nil || strings.TrimSpace(finish.Summary) == "" {
		return finish, errors.New("summary must be text, and not empty")
	}
	return finish, nil
}

// splitFinish separates a valid call of the finish tool from the latest turn's other unanswered calls, and
// returns the ending that the finish call asks for.
func (a *Attempt) splitFinish() (others []int, finished *Ending) {
	if !a.Lease.Task.Autonomous {
		return a.conv.unanswered(), nil
	}
	others = slices.DeleteFunc(a.conv.unanswered(), func(position int) bool {
		name, arguments, err := a.conv.toolCall(position)
		if err != nil || name != finishTool.Name {
			return false
		}
		finish, err := readFinish(arguments)
		if err != nil {
			return false
		}
		finished = &Ending{
			Result: protocol.Result{Status: protocol.Completed, Output: finish.Summary, Draft: protocol.Draft{Comment: finish.Summary}},
			Last: []store.Observation{{Use: protocol.ToolUse{
				Place: a.conv.place(position), Tool: name, Resource: finishTool.Resource, Effect: finishTool.Effect,
				Arguments: arguments, Outcome: protocol.ToolSucceeded, Success: true, Draft: protocol.Draft{Comment: finish.Comment},
			}}},
			finishCall: a.conv.turn.Message.ToolCalls[position].ID,
		}
		return true
	})
	return others, finished
}
