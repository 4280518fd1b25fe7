package config

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"strings"

	"agentfleet/protocol"
)

// A models or tools file that has a problem gets one digest for the whole file, under these names.
const (
	ModelsFile = "models.yaml"
	ToolsFile  = "tools.yaml"
)

// Digest hashes the texts.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// Digests hashes each definition in the files, except the choice of models, which depends on the run. Comments and the
// layout of YAML do not affect a digest.
func (ws *Workspace) Digests() []protocol.DefinitionDigest {
	var all digests
	for _, pipeline := range ws.Pipelines.All() {
		all.add(protocol.DefinesPipeline, ws.Pipelines.ShortName(pipeline), pipeline.File, pipeline.source.content())
	}
	for _, agent := range ws.Agents.All() {
		name := ws.Agents.ShortName(agent)
		all.add(protocol.DefinesAgent, name, agent.File, agent.source.content())
		if agent.promptFile != "" {
			all.add(protocol.DefinesPrompt, name, agent.promptFile, agent.SystemPrompt)
		}
	}
	for _, skill := range ws.Skills.All() {
		// A skill that is shadowed or has no triggers is never added to a prompt.
		if name := ws.Skills.ShortName(skill); !ws.Skills.Shadowed(skill) && len(skill.Triggers)+len(skill.Problems) > 0 {
			all.add(protocol.DefinesSkill, name, skill.File, append([]string{skill.Text}, skill.Triggers...)...)
		}
	}
	for _, file := range ws.Knowledge.files {
		all.add(protocol.DefinesKnowledge, path.Base(file.File), file.File, file.Value)
	}
	all.addEntries(ModelsFile, ws.Models.sources, map[string]protocol.DefinitionKind{
		"providers": protocol.DefinesProvider, "models": protocol.DefinesModel,
	})
	all.addEntries(ToolsFile, ws.Tools.sources, map[string]protocol.DefinitionKind{
		"resources": protocol.DefinesResource, "builtins": protocol.DefinesTool, "commands": protocol.DefinesTool,
		"mcp": protocol.DefinesTool, "pipelines": protocol.DefinesTool,
	})
	return all
}

type digests []protocol.DefinitionDigest

func (d *digests) add(kind protocol.DefinitionKind, name, file string, texts ...string) {
	*d = append(*d, protocol.DefinitionDigest{DefinitionName: protocol.DefinitionName{Kind: kind, Name: name}, File: file, Digest: Digest(texts...)})
}

// addEntries takes each entry of the sections from the first file that has it.
func (d *digests) addEntries(fileName string, files []value, sections map[string]protocol.DefinitionKind) {
	taken := map[protocol.DefinitionName]bool{}
	for _, file := range files {
		if len(file.problems) > 0 {
			d.add(protocol.DefinesBrokenFile, fileName, file.file, file.content())
		}
		if !file.given() {
			continue
		}
		for _, section := range file.node.Entries {
			for _, entry := range section.Value.Entries {
				if name := (protocol.DefinitionName{Kind: sections[section.Key], Name: entry.Key}); name.Kind != "" && !taken[name] {
					taken[name] = true
					d.add(name.Kind, name.Name, file.file, section.Key, string(entry.Value.JSON()))
				}
			}
		}
	}
}

// content is a file's YAML as JSON, or its text if it does not parse.
func (v value) content() string {
	if v.given() {
		return string(v.node.JSON())
	}
	return strings.Join(v.lines, "\n")
}

// Needs names the entries that Resolve would read for a model's name.
func (m *Models) Needs(name Text) []protocol.DefinitionName {
	entry, _ := m.entry(name)
	needs := []protocol.DefinitionName{
		{Kind: protocol.DefinesModel, Name: name.Value},
		{Kind: protocol.DefinesModel, Name: entry.provider.Value + "/" + entry.id},
		{Kind: protocol.DefinesProvider, Name: entry.provider.Value},
	}
	for _, other := range m.entries {
		if other.provider.Value == entry.provider.Value && other.id == entry.id {
			needs = append(needs, protocol.DefinitionName{Kind: protocol.DefinesModel, Name: other.name.Value})
		}
	}
	return needs
}
