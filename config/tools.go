package config

import "regexp"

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
	toolName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)
)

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
