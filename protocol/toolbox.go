package protocol

import (
	"encoding/json"
	"time"
)

// Toolbox is the part of tools.yaml that a snapshot's plan can use. It has the names of secrets, never their values.
// The names of commands, servers and pipelines are distinct, and have no dots.
type Toolbox struct {
	Resources map[string]Resource     `json:"resources,omitempty"`
	Commands  map[string]Command      `json:"commands,omitempty"`
	Servers   map[string]MCPServer    `json:"mcp,omitempty"`
	Pipelines map[string]ToolPipeline `json:"pipelines,omitempty"`
	// GuardedBuiltins names the built-in tools that need approval.
	GuardedBuiltins []string `json:"guarded_builtins,omitempty"`
}

// WritableRepository returns the git resource that the runs may change. A plan has at most one, and the name is empty if it has none.
func (t *Toolbox) WritableRepository() (name string, _ *Git) {
	for name, resource := range t.Resources {
		if resource.Git != nil && resource.Writable {
			return name, resource.Git
		}
	}
	return "", nil
}

// Resource is what file, git and shell tools may access: a folder, or a checkout of a repository. It has a Path or Git.
type Resource struct {
	// Path is absolute, and the same on every worker.
	Path     string `json:"path"`
	Git      *Git   `json:"git,omitempty"`
	Writable bool   `json:"writable,omitempty"`
	// Landmarks is zero if the dispatcher's folder at the path was missing or empty.
	Landmarks Landmarks `json:"landmarks,omitzero"`
}

// Landmarks are what the dispatcher saw in a resource at submission. A worker checks them to tell whether it has the same folder.
type Landmarks struct {
	HasFiles bool `json:"has_files,omitempty"`
	// Commit is an old commit of the folder's repository, which any full clone has too.
	Commit string `json:"commit,omitempty"`
	// Tracked names some of the files and folders that the repository has at the top of the resource.
	Tracked []string `json:"tracked,omitempty"`
}

// ToolPolicy is what the operator has decided about a tool, with the defaults filled in.
type ToolPolicy struct {
	Effect   Effect        `json:"effect"`
	Approval bool          `json:"approval,omitempty"`
	Timeout  time.Duration `json:"timeout_ns"`
}

// Program is a program of the operator's, which is run without a shell.
type Program struct {
	// Args starts with the program as written: a name on the PATH, or a path from Dir.
	Args []string `json:"args"`
	// Dir is the absolute path of the folder that holds the file which names the program.
	Dir string `json:"dir"`
}

// Command is a program that takes JSON on its standard input and answers on its standard output.
type Command struct {
	ToolPolicy
	Program     Program         `json:"program"`
	Env         []string        `json:"env,omitempty"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

// MCPServer is a server whose tools are called SERVER.TOOL.
type MCPServer struct {
	// ToolPolicy applies to the tools that Tools does not name.
	ToolPolicy
	Endpoint MCPEndpoint           `json:"endpoint"`
	Tools    map[string]ToolPolicy `json:"tools,omitempty"`
}

// MCPEndpoint says how to reach a server. It has a Program or a URL.
type MCPEndpoint struct {
	Program Program `json:"program,omitzero"`
	URL     string  `json:"url,omitempty"`
	// Headers may hold ${NAME} for each variable of Env.
	Headers map[string]string `json:"headers,omitempty"`
	Env     []string          `json:"env,omitempty"`
}

// ToolPipeline is a tool made of other tools and transforms. No pipeline calls itself, even indirectly.
type ToolPipeline struct {
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	Approval    bool            `json:"approval,omitempty"`
	Steps       []ToolStep      `json:"steps"`
}

// ToolStep has a Tool, a Transform or both. The transform takes the tool's output, or else the previous step's.
type ToolStep struct {
	Name string `json:"name"`
	Tool string `json:"tool,omitempty"`
	// Params reads only SourcePrevious and SourceInput, which here is the pipeline's arguments.
	Params    *Value    `json:"params,omitempty"`
	Transform Transform `json:"transform,omitzero"`
}

// SourcePrevious is the output of a tool pipeline's previous step.
const SourcePrevious Source = "prev"

// Transform has the Name of a fixed transform, or a JQ expression.
type Transform struct {
	Name string `json:"name,omitempty"`
	JQ   string `json:"jq,omitempty"`
}
