package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/protocol"
)

// Definitions returns a workspace's digests, and the names that a run of the target needs. The target may be empty,
// unknown or broken.
func Definitions(ws *config.Workspace, target Target, opts Options) protocol.Definitions {
	c := newCompiler(ws, &findings{})
	models := newBinder(ws, opts, c.findings)
	host, _ := os.Hostname() // Without a host name, only the paths are compared.
	repository := ws.Tools.Resources[config.DefaultResource].Path
	if physical, err := filepath.EvalSymlinks(repository); repository != "" && err == nil {
		repository = physical
	}
	sum := protocol.Definitions{
		Digests: append(ws.Digests(), models.digests()...), Needs: []protocol.DefinitionName{},
		Repository: protocol.Repository{Path: repository, Machine: config.Digest(host)},
	}
	if target != (Target{}) {
		sum.Needs = c.needs(target, models)
	}
	return sum
}

func named(kind protocol.DefinitionKind, name string) protocol.DefinitionName {
	return protocol.DefinitionName{Kind: kind, Name: name}
}

// digests gives the default model, and the model that each agent gets.
func (b *binder) digests() (digests []protocol.DefinitionDigest) {
	add := func(kind protocol.DefinitionKind, name string, model config.Text) {
		digests = append(digests, protocol.DefinitionDigest{DefinitionName: named(kind, name), File: model.File, Digest: config.Digest(model.Value)})
	}
	add(protocol.DefinesDefaultModel, "", b.defaultModel)
	for _, agent := range b.ws.Agents.All() {
		model, _ := b.choice(agent)
		add(protocol.DefinesBinding, b.ws.Agents.ShortName(agent), model)
	}
	// A binding may be for an agent that only the server has.
	for _, stray := range b.strayBindings() {
		add(protocol.DefinesBinding, stray.Agent, stray.Model)
	}
	return digests
}

func (c *compiler) needs(target Target, models *binder) (needs []protocol.DefinitionName) {
	need := func(kind protocol.DefinitionKind, name string) { needs = append(needs, named(kind, name)) }
	plan := c.target(target)
	if c.from != nil {
		need(protocol.DefinesPipeline, plan.Name)
	}
	for name, agent := range c.agents {
		need(protocol.DefinesAgent, name)
		need(protocol.DefinesPrompt, name)
		need(protocol.DefinesBinding, name)
		model, bound := models.choice(agent.Agent)
		if !bound {
			need(protocol.DefinesDefaultModel, "")
		}
		if model.Value != "" {
			needs = append(needs, c.ws.Models.Needs(model)...)
		}
		need(protocol.DefinesBrokenFile, config.ModelsFile)
		need(protocol.DefinesSkill, "")
		need(protocol.DefinesKnowledge, "")
	}
	if c.tools.fileChecked {
		need(protocol.DefinesBrokenFile, config.ToolsFile)
	}
	for name := range c.tools.known {
		need(protocol.DefinesTool, name)
	}
	for name := range c.tools.reached.Servers {
		need(protocol.DefinesTool, name)
	}
	for name := range c.tools.reached.Resources {
		need(protocol.DefinesResource, name)
	}
	slices.SortFunc(needs, func(a, b protocol.DefinitionName) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name))
	})
	return slices.Compact(append([]protocol.DefinitionName{}, needs...))
}
