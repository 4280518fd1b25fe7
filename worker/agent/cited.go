package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"agentfleet/internal/tool/builtin"
	"agentfleet/protocol"
)

const pathsMissing = "These paths in your answer are not in the code: %.200q. Look for the right ones, and then answer again. " +
	"Give each from the top of the folder, with no line number."

// checkCited looks up the paths that an answer cites, and reports whether the ending stands. The agent gets one chance to
// correct them. After that, the paths that do not exist are taken out of the answer.
func (a *Attempt) checkCited(ctx context.Context, ending *Ending) (stands bool, _ error) {
	field := gjson.Escape(a.Lease.Task.CitedPaths)
	var cited []string
	if field == "" || a.Lease.Run.DryRun || json.Unmarshal([]byte(gjson.Get(ending.Output, field).Raw), &cited) != nil {
		return true, nil //nolint:nilerr // An answer with no list of paths cites nothing.
	}
	if _, _, err := a.readCheckout(ctx); err != nil {
		return false, err
	}
	missing, err := builtin.Missing(ctx, a.scope(), cited)
	if err != nil || len(missing) == 0 {
		return true, err
	}
	if !a.conv.askedForPaths && ending.Status == protocol.Completed && a.conv.turns < a.agent.MaxIterations {
		return false, a.Lease.Save(ctx, *a.objection(ending, protocol.PurposePaths, fmt.Sprintf(pathsMissing, missing)))
	}
	ending.ToolFailures = protocol.ToolFailures{Failed: 1, Last: fmt.Sprintf("cited_paths: left out %.200q, which the code does not have", missing[:min(len(missing), 3)])}
	ending.Output, err = sjson.Set(ending.Output, field, slices.DeleteFunc(cited, func(path string) bool { return slices.Contains(missing, path) }))
	return true, err
}
