package plan

import (
	"slices"

	"agentfleet/config"
	"agentfleet/protocol"
)

// Report is the result of checking a whole workspace. The counts include the built-ins.
type Report struct {
	Pipelines int             `json:"pipelines"`
	Agents    int             `json:"agents"`
	Problems  config.Problems `json:"problems"`
	Notices   []string        `json:"notices"`
}

// Validate checks every definition, whether or not anything uses it. A missing key, variable, program or
// folder is only a notice, so that the files can be checked where nothing runs.
func Validate(ws *config.Workspace, opts Options) Report {
	all := findings{problems: slices.Concat(ws.Pipelines.Problems(), ws.Agents.Problems(), ws.Models.Problems)}
	pipelines := ws.Pipelines.All()
	for _, pipeline := range pipelines {
		c := newCompiler(ws, &all)
		c.pipeline(pipeline)
		c.tools.checkRepositories()
	}
	models := newBinder(ws, opts, &all)
	agents := map[string]protocol.Agent{}
	for _, agent := range ws.Agents.All() {
		newCompiler(ws, &all).alone(agent)
		agents[agent.File] = protocol.Agent{Model: models.model(agent)}
	}
	models.checkFile()
	freezeLibrary(ws, &all)
	for _, skill := range activeSkills(ws) {
		all.notices = append(all.notices, skill.Notices...)
	}
	tools := newToolbox(ws, &all)
	tools.checkAll()
	all.notices = append(all.notices, tools.missing(models.opts)...)

	// The built-in reviewers need the repository, and a workspace that never runs them is still valid without one.
	unfit := ws.Tools.Resources[config.DefaultResource].Unfit
	all.problems = slices.DeleteFunc(all.problems, func(p config.Problem) bool { return slices.Contains(unfit, p) })
	all.notices = append(all.notices, unfit...)

	var readiness findings
	models.findings = &readiness
	models.checkReady(agents)
	all.notices = slices.Concat(all.notices, readiness.notices, readiness.problems, ws.Notices)
	return Report{Pipelines: len(pipelines), Agents: len(agents), Problems: all.problems.Sorted(), Notices: lines(all.notices)}
}

// checkFile resolves every name in models.yaml.
func (b *binder) checkFile() {
	for _, name := range append(b.ws.Models.Named(), b.ws.Models.Default, b.defaultModel) {
		b.resolve(name)
	}
	for _, binding := range b.ws.Models.Bindings {
		b.resolve(binding.Model)
	}
	for _, stray := range b.strayBindings() {
		b.problems.AddError(stray.Position, stray.err)
	}
}
