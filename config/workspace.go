// Package config reads what a user has written: settings, and a workspace's agents, pipelines, models, tools,
// skills, knowledge and triggers. It checks each file's form; package plan checks what their names refer to.
package config

import (
	"embed"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"agentfleet/protocol"
)

// Workspace is the definitions of a folder as they were when it was loaded. It is safe to share. Problems stay with
// the definition that has them, so a broken file stops only the runs that need it.
type Workspace struct {
	Agents    Index[*Agent]
	Pipelines Index[*Pipeline]
	Skills    Index[*Skill]
	Knowledge Knowledge
	Models    Models
	Tools     Tools
	// Notices are about files that exist but are ignored.
	Notices Problems
}

// Load reads the workspace folder, then the personal one, which may be empty or missing.
func Load(dirs ...string) *Workspace {
	ws := &Workspace{Tools: newTools(), Models: Models{providers: map[string]providerEntry{}}}
	ws.Agents.kind, ws.Pipelines.kind, ws.Skills.kind = "agent", "pipeline", "skill"
	var own, plugins []space
	for i, dir := range dirs {
		home, origin := folder{files: diskFolder(dir)}, originOf(protocol.LayerLocal)
		if i > 0 {
			if !isOtherFolder(dir, dirs[0]) {
				continue
			}
			home.shownAs, origin = "@personal", originOf(protocol.LayerPersonal)
		}
		found := readSpace(home, origin)
		names := home.list(".", &found.problems)
		if info, err := fs.Stat(home.files, "."); err != nil || !info.IsDir() {
			found.problems = Problems{{Message: "cannot read the workspace folder: there is no such folder, or it is closed to this user"}}
		}
		ws.Models.read(home, dir, names, origin.Layer)
		ws.Tools.read(home, dir, names)
		ws.Knowledge.read(home)
		if origin.Layer == protocol.LayerPersonal {
			for _, name := range yamlFiles(names, "triggers") {
				ws.Notices.Add(Position{File: home.shown(name)}, "triggers are read only from the workspace's own folder")
			}
		}
		plugins = addPlugins(plugins, dir, home, &found.problems)
		own = append(own, found)
	}
	if len(dirs) > 0 {
		ws.Tools.addDefaultResource(dirs[0])
	}
	for _, found := range slices.Concat(own, plugins, []space{builtins()}) {
		ws.Agents.add(found.Origin, found.agents, found.problems)
		ws.Pipelines.add(found.Origin, found.pipelines, found.problems)
		ws.Skills.add(found.Origin, found.skills, found.skillProblems)
	}
	return ws
}

// PersonalDir is the user's own workspace, or empty if the system names no folder for it.
func PersonalDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "agentfleet")
}

func isOtherFolder(dir, workspace string) bool {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() {
		return false
	}
	first, err := os.Stat(workspace)
	return err != nil || !os.SameFile(info, first)
}

// space is the definitions of one namespace.
type space struct {
	Origin
	agents    []*Agent
	pipelines []*Pipeline
	skills    []*Skill
	// problems are with the folders themselves, and may hide any definition.
	problems, skillProblems Problems
}

func readSpace(from folder, origin Origin) space {
	s := space{Origin: origin}
	for _, name := range from.list("agents", &s.problems) {
		if _, isYAML := yamlStem(name); isYAML {
			s.agents = append(s.agents, readAgent(from, path.Join("agents", name), origin))
		}
	}
	for _, name := range from.list("pipelines", &s.problems) {
		if _, isYAML := yamlStem(name); isYAML {
			s.pipelines = append(s.pipelines, readPipeline(from, path.Join("pipelines", name), origin))
		}
	}
	s.skills = readSkills(from, origin, &s.skillProblems)
	return s
}

// addPlugins adds the plugins of a folder whose names are not yet taken.
func addPlugins(plugins []space, dir string, home folder, problems *Problems) []space {
	for _, name := range home.list("plugins", problems) {
		within := path.Join("plugins", name)
		info, err := fs.Stat(home.files, within)
		if err != nil || !info.IsDir() || slices.ContainsFunc(plugins, func(s space) bool { return s.Space == name }) {
			continue
		}
		plugins = append(plugins, readPlugin(filepath.Join(dir, within), home.shown(within), name))
	}
	return plugins
}

// readPlugin reads nothing outside the plugin's folder, because others write plugins and a prompt file is sent to a provider.
func readPlugin(dir, shownAs, name string) space {
	s := space{Origin: Origin{Layer: protocol.LayerPlugin, Space: name}}
	switch protocol.Layer(name) {
	case protocol.LayerLocal, protocol.LayerPersonal, protocol.LayerBuiltin:
		// A space without an origin is never searched.
		s.Origin = Origin{}
		s.problems.Add(Position{File: shownAs}, "a plugin cannot be called %q, since @%s/ has a meaning already; rename its folder", name, name)
		return s
	default:
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		s.problems.Add(Position{File: shownAs}, "cannot read the folder: %v", withoutPath(err))
		return s
	}
	defer root.Close()
	return readSpace(folder{files: root.FS(), shownAs: shownAs}, s.Origin)
}

//go:embed builtin
var builtinFiles embed.FS

var builtins = sync.OnceValue(func() space {
	// Sub fails only on a malformed name.
	files, _ := fs.Sub(builtinFiles, "builtin")
	return readSpace(folder{files: files, shownAs: "@builtin"}, originOf(protocol.LayerBuiltin))
})

// DraftPipeline reads unsaved text as if it were the file of that name in the workspace's pipelines folder.
func (ws *Workspace) DraftPipeline(fileName, text string) *Pipeline {
	file, local := path.Join("pipelines", fileName), originOf(protocol.LayerLocal)
	draft := readPipeline(folder{drafts: map[string]string{file: text}}, file, local)
	for _, other := range ws.Pipelines.All() {
		if other.Origin == local && nameKey(other.Name) == nameKey(draft.Name) && other.File != file {
			draft.Problems.Add(Position{File: file}, "the name %s is also given by %s; choose another", draft.Name, other.File)
		}
	}
	return draft
}
