package config

import (
	"path"

	"agentfleet/protocol"
)

// DraftPipeline reads unsaved text as if it were the file of that name in the workspace's pipelines folder.
func (ws *Workspace) DraftPipeline(fileName, text string) *Pipeline {
	file, local := path.Join("pipelines", fileName), originOf(protocol.LayerLocal)
	draft := readPipeline(folder{drafts: map[string]string{file: text}}, file, local)
	for _, other := range ws.Pipelines.All() {
		if other.Origin == local && other.Name == draft.Name && other.File != file {
			draft.Problems.Add(Position{File: file}, "the name %s is also given by %s; choose another", draft.Name, other.File)
		}
	}
	return draft
}
