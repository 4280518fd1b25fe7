package plan

import (
	"maps"

	"agentfleet/config"
	"agentfleet/protocol"
)

// Outlines returns the steps, models and grants of each pipeline, and of each agent run alone. Nothing is checked, so
// use only the names in them. An agent without a model is left out.
func Outlines(ws *config.Workspace, opts Options) (outlines []protocol.Snapshot) {
	add := func(c *compiler, plan protocol.Plan) {
		agents := newBinder(ws, opts, c.findings).bindAll(c.agents)
		maps.DeleteFunc(agents, func(_ string, agent protocol.Agent) bool { return agent.Model.ID == "" })
		outlines = append(outlines, protocol.Snapshot{Plan: plan, Agents: agents})
	}
	for _, pipeline := range ws.Pipelines.All() {
		c := newCompiler(ws, &findings{})
		add(c, c.pipeline(pipeline))
	}
	for _, agent := range ws.Agents.All() {
		c := newCompiler(ws, &findings{})
		add(c, c.alone(agent))
	}
	return outlines
}
