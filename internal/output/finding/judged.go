package finding

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// These vars of sprint-scan qualify a result, and are no findings themselves.
const (
	// GapCost says what the ticket's gaps would cost if work started today: none, minutes or days.
	GapCost = "gap_cost"
	// Duplicates lists the likely duplicates that the judge confirmed.
	Duplicates   = "duplicates"
	droppedRules = "dropped_rules"
)

const lintVar = "lint"

// Upheld gives the vars that readers see: without the rules' findings that the judge dropped, and without the list of
// those rules. It leaves its argument as it is.
func Upheld(vars protocol.Vars) protocol.Vars {
	var dropped []string
	if json.Unmarshal(vars[droppedRules], &dropped) != nil {
		return vars
	}
	vars = maps.Clone(vars)
	delete(vars, droppedRules)
	var found []json.RawMessage
	if len(dropped) == 0 || json.Unmarshal(vars[lintVar], &found) != nil {
		return vars
	}
	kept := slices.DeleteFunc(found, func(item json.RawMessage) bool {
		var problem struct {
			Rule string `json:"rule"`
		}
		return json.Unmarshal(item, &problem) == nil && slices.ContainsFunc(dropped, func(rule string) bool { return sameRule(rule, problem.Rule) })
	})
	vars[lintVar], _ = json.Marshal(kept) // The items were valid JSON a moment ago.
	return vars
}

// sameRule allows for a model that writes no_owner as "No owner".
func sameRule(a, b string) bool {
	return strings.Join(ticket.Words(a), " ") == strings.Join(ticket.Words(b), " ")
}
