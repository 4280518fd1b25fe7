package plan

import (
	"agentfleet/config"
	"agentfleet/protocol"
)

// Outlines returns the steps, models and grants of each pipeline, and of each agent run alone. Nothing is checked, so
// use only the names in them. An agent without a model is left out.
func Outlines(ws *config.Workspace, opts Options) (outlines []protocol.Snapshot) {
	add := func(c *compiler, plan protocol.Plan) {
		agents := map[string]protocol.Agent{}
		for name, agent := range newBinder(ws, opts, &c.findings).bindAll(c.agents) {
			if agent.Model.ID != "" {
				agents[name] = protocol.Agent{Model: agent.Model, Grant: c.grants[name]}
			}
		}
		outlines = append(outlines, protocol.Snapshot{Plan: plan, Agents: agents})
	}
	for _, pipeline := range ws.Pipelines.All() {
		c := newCompiler(ws)
		add(c, c.pipeline(pipeline))
	}
	for _, agent := range ws.Agents.All() {
		c := newCompiler(ws)
		add(c, c.alone(agent))
	}
	return outlines
}
