package flow

import (
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Staleness says why a completed run's result cannot be reused, although its input and definitions are unchanged.
// It is empty if the result is still valid.
func (s State) Staleness(snapshot *protocol.Snapshot, steps []protocol.Step) protocol.RerunCause {
	for step := range protocol.Walk(steps) {
		state, agent := s.Steps[step.Name], step.Agent
		if state.InFallback {
			agent = step.Fallback.Agent
		}
		switch {
		// An MCP server's tool descriptions may have changed, but that alone is no reason to repeat a write.
		case state.Outside, state.Attempts > 0 && !state.Wrote && hasServerTools(snapshot, agent):
			return protocol.RerunOutside
		case state.Status != "" && !state.Status.Succeeded():
			return protocol.RerunIncomplete
		}
	}
	return ""
}

// hasServerTools reports whether an MCP server describes tools to an agent. The descriptions are in no
// snapshot, and reach the model whether or not it calls the tools.
func hasServerTools(snapshot *protocol.Snapshot, agent string) bool {
	return slices.ContainsFunc(snapshot.Agents[agent].Grant.Tools, func(tool string) bool {
		server, _, _ := strings.Cut(tool, ".")
		_, ok := snapshot.Toolbox.Servers[server]
		return ok
	})
}
