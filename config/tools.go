package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

// DefaultResource is the resource that needs no entry: the workspace's repository.
const DefaultResource = "repo"

// Tools is the workspace's tools.yaml, plus the entries of the personal tools.yaml whose names are still free.
// The compiler checks an entry's references when the entry is first used.
type Tools struct {
	// Problems are those of a file as a whole. Any entry may be missing because of them.
	Problems  Problems
	Resources map[string]Resource
	Commands  map[string]Command
	Servers   map[string]MCPServer
	Pipelines map[string]ToolPipeline
	Builtins  map[string]BuiltinSettings
	// sources holds each file's YAML, for the digests.
	sources []value
}

// ToolEntry is what the entries of tools.yaml have in common. An entry with Problems holds what could be read.
type ToolEntry struct {
	Position
	Problems Problems
}

// Resource is a folder for file, git and shell tools.
type Resource struct {
	ToolEntry
	protocol.Resource
	// Unfit says why no run may use the resource, though the files that define it are right.
	Unfit Problems
}

// BuiltinSettings is what tools.yaml says about a built-in tool.
type BuiltinSettings struct {
	ToolEntry
	Approval bool
}

var (
	toolsShape = shape{
		keys: []string{"resources", "commands", "mcp", "pipelines", "builtins"},
		misplaced: map[string]string{
			"mcpServers": `did you mean "mcp"?`, "mcp_servers": `did you mean "mcp"?`, "servers": `did you mean "mcp"?`,
			"tools": "your own programs go under commands, and MCP servers under mcp",
		},
	}
	resourceShape = shape{
		keys:      []string{"path", "writable"},
		misplaced: map[string]string{"read_only": readOnlyAdvice, "readonly": readOnlyAdvice},
	}
	toolName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)
)

const readOnlyAdvice = "a resource is read-only unless it has writable: true"

func newTools() Tools {
	return Tools{
		Resources: map[string]Resource{}, Commands: map[string]Command{}, Servers: map[string]MCPServer{},
		Pipelines: map[string]ToolPipeline{}, Builtins: map[string]BuiltinSettings{},
	}
}

// read adds the tools file among a folder's names, if there is one.
func (t *Tools) read(home folder, dir string, names []string) {
	root, dir := home.parseNamed(names, "tools", "a tools file").record(toolsShape), physical(dir)
	t.sources = append(t.sources, root.value)
	for _, v := range root.get("resources").entries() {
		addNew(t.Resources, v.name, readResource(v.entry("resource"), v.name, dir))
	}
	for _, v := range root.get("builtins").entries() {
		r := v.entry("built-in").record(shapeOf("approval"))
		approval := r.get("approval").approval(false)
		addNew(t.Builtins, v.name, BuiltinSettings{r.toolEntry(), approval})
	}
	lines := map[string]int{}
	for _, v := range root.get("commands").entries() {
		if t.isFreeName(v, lines) {
			t.Commands[v.name] = readCommand(v.entry("command"), dir)
		}
	}
	for _, v := range root.get("mcp").entries() {
		if t.isFreeName(v, lines) {
			t.Servers[v.name] = readServer(v.entry("MCP server"), dir)
		}
	}
	for _, v := range root.get("pipelines").entries() {
		if t.isFreeName(v, lines) {
			t.Pipelines[v.name] = readToolPipeline(v.entry("tool pipeline"))
		}
	}
	t.Problems = append(t.Problems, root.problems...)
}

func addNew[T any](into map[string]T, name string, entry T) {
	if _, taken := into[name]; !taken {
		into[name] = entry
	}
}

// isFreeName reports whether a tool's name is not taken yet. lines holds the names seen in the same file, with their lines.
func (t *Tools) isFreeName(v value, lines map[string]int) bool {
	if !toolName.MatchString(v.name) {
		v.refuse("%s cannot be a tool's name; use at most 64 letters (A to Z), digits, hyphens and underscores", quoted(v.name))
		return false
	}
	if first, taken := lines[v.name]; taken {
		v.refuse("the name %s is also given on line %d; commands, MCP servers and tool pipelines need names of their own", v.name, first)
	}
	lines[v.name] = v.line
	return t.Commands[v.name].Line == 0 && t.Servers[v.name].Line == 0 && t.Pipelines[v.name].Line == 0
}

// toolEntry is called last, when all of an entry's problems are known.
func (r record) toolEntry() ToolEntry { return ToolEntry{r.position(), r.problems} }

func readResource(v value, name, dir string) Resource {
	if !toolName.MatchString(name) {
		v.refuse("a resource's name has at most 64 letters (A to Z), digits, hyphens and underscores")
	}
	if v.given() && !v.is(yamltree.Mapping, "written like {path: ../service}") {
		return Resource{ToolEntry: ToolEntry{v.position(), v.problems}}
	}
	r := v.record(resourceShape)
	if name != DefaultResource {
		r.need("path")
	}
	path := r.get("path").filled().Value
	switch {
	case strings.HasPrefix(path, "~") || strings.Contains(path, "${"):
		r.get("path").refuse("path is read as it stands, with no ~ or variables filled in; write it in full, or from this file's folder")
	case path != "":
		path = pathFrom(dir, path)
	}
	resource := protocol.Resource{Path: path, Writable: r.get("writable").flag(false)}
	return Resource{ToolEntry: r.toolEntry(), Resource: resource}
}

// addDefaultResource is called once the files are read, since they may give the resource a path or make it writable.
func (t *Tools) addDefaultResource(workspace string) {
	repo := t.Resources[DefaultResource]
	if repo.Path == "" {
		repo.Path = repositoryOf(physical(workspace))
		if holdsHome(repo.Path) {
			repo.Unfit.Add(repo.Position, "the workspace %s is or holds your home folder, which agents are not given to read; "+
				"work in the project's folder, or name that in tools.yaml, like resources: {repo: {path: code/shop}}", repo.Path)
		}
	}
	t.Resources[DefaultResource] = repo
}

// repositoryOf gives the top of the git repository that holds a folder, or else the folder. A repository at
// the home folder or above it does not count, since it holds a person's dotfiles and not a project.
func repositoryOf(dir string) string {
	for at := dir; at != filepath.Dir(at) && !holdsHome(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// holdsHome reports whether a folder is the user's home folder, or one above it.
func holdsHome(dir string) bool {
	home, unknown := os.UserHomeDir()
	info, err := os.Stat(dir)
	if unknown != nil || err != nil {
		return false
	}
	for at := physical(home); ; at = filepath.Dir(at) {
		if other, err := os.Stat(at); err == nil && os.SameFile(info, other) {
			return true
		}
		if at == filepath.Dir(at) {
			return false
		}
	}
}

// physical is a folder's absolute path without links, so that .. means what it does to a program run there.
// A folder that cannot be resolved cannot be read either, which is reported elsewhere.
func physical(dir string) string {
	absolute, _ := filepath.Abs(dir)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute)
}
