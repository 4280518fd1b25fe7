package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin"
	"agentfleet/protocol"
)

// finishTool is the tool that the worker adds for an autonomous agent.
const finishTool = "finish"

// toolbox gathers the part of tools.yaml that a plan reaches, and checks each entry as it is first used.
type toolbox struct {
	*findings
	ws      *config.Workspace
	reached protocol.Toolbox
	known   map[string]*toolFacts
	// compiling holds the tool pipelines that are being compiled, outermost first.
	compiling   []string
	fileChecked bool
	// granted holds the resources of each agent and tool step, and checkouts those that an agent needs as a repository.
	granted   [][]string
	checkouts []string
}

// toolFacts is what is known of a tool before a worker has it.
type toolFacts struct {
	// parameters is nil if only an MCP server knows the schema, or if the schema is wrong.
	parameters json.RawMessage
	output     json.RawMessage
	// text is set when the output is known to have no fields.
	text bool
	// guarded is set on a tool pipeline that waits for a person, itself or at one of its steps.
	guarded bool
	needs   builtin.Needs
}

func bothNeeds(a, b builtin.Needs) builtin.Needs {
	return builtin.Needs{Ticket: a.Ticket || b.Ticket, Resource: a.Resource || b.Resource, Writable: a.Writable || b.Writable, Checkout: a.Checkout || b.Checkout}
}

func builtinNames() (names []string) {
	for _, each := range builtin.All() {
		names = append(names, each.Name)
	}
	slices.Sort(names)
	return names
}

func newToolbox(ws *config.Workspace, into *findings) *toolbox {
	return &toolbox{findings: into, ws: ws, known: map[string]*toolFacts{}}
}

func put[T any](into *map[string]T, name string, value T) {
	if *into == nil {
		*into = map[string]T{}
	}
	(*into)[name] = value
}

// checkFile reports the problems of tools.yaml as a whole. They stop every run that has a tool, since the part that
// cannot be read may require an approval or narrow a resource.
func (t *toolbox) checkFile() {
	if t.fileChecked {
		return
	}
	t.fileChecked = true
	t.problems = append(t.problems, t.ws.Tools.Problems...)
	builtins := builtinNames()
	for name, settings := range t.ws.Tools.Builtins {
		t.problems = append(t.problems, settings.Problems...)
		if !slices.Contains(builtins, name) {
			t.problems.Add(settings.Position, "there is no built-in tool %q%s", name, suggest.Hint(name, builtins))
		}
	}
}

// names lists every tool but those of MCP servers, whose names only the servers know.
func (t *toolbox) names() []string {
	names := slices.AppendSeq(slices.AppendSeq(builtinNames(), maps.Keys(t.ws.Tools.Commands)), maps.Keys(t.ws.Tools.Pipelines))
	slices.Sort(names)
	return names
}

// use resolves the name of one tool. It gives nil if there is no such tool.
func (t *toolbox) use(name config.Text) *toolFacts {
	t.checkFile()
	if strings.Contains(name.Value, "*") {
		t.problems.Add(name.Position, "a step runs one tool, so %q must be its whole name", name.Value)
		return nil
	}
	if i := slices.Index(t.compiling, name.Value); i >= 0 {
		t.problems.Add(name.Position, "a tool pipeline cannot reach itself: %s uses %s", strings.Join(t.compiling[i:], " uses "), name.Value)
		return nil
	}
	if t.known[name.Value] == nil {
		t.known[name.Value] = t.resolve(name)
	}
	return t.known[name.Value]
}

func (t *toolbox) resolve(name config.Text) *toolFacts {
	if found, ok := builtin.Named(name.Value); ok {
		settings, given := t.ws.Tools.Builtins[name.Value]
		if !given {
			settings = t.ws.Tools.Builtins[found.ApprovedAs]
		}
		if settings.Approval {
			t.reached.GuardedBuiltins = append(t.reached.GuardedBuiltins, name.Value)
			slices.Sort(t.reached.GuardedBuiltins)
		}
		return &toolFacts{parameters: found.StepParameters(), output: found.Output, text: found.Output == nil, needs: found.Needs}
	}
	if command, ok := t.ws.Tools.Commands[name.Value]; ok {
		return t.command(name.Value, command)
	}
	if pipeline, ok := t.ws.Tools.Pipelines[name.Value]; ok {
		return t.pipeline(name.Value, pipeline)
	}
	server, own, _ := strings.Cut(name.Value, ".")
	if own != "" && t.server(server) {
		return &toolFacts{}
	}
	t.unknown(name)
	return nil
}

func (t *toolbox) unknown(name config.Text) {
	server, own, _ := strings.Cut(name.Value, ".")
	if _, ok := t.ws.Tools.Servers[server]; ok {
		t.problems.Add(name.Position, "%s is an MCP server; write %[1]s.TOOL for one of its tools, or %[1]s.* to give an agent all", server)
		return
	}
	// The tool may be in a part of the file that could not be read.
	if len(t.ws.Tools.Problems) > 0 {
		return
	}
	options := t.names()
	for _, other := range slices.Sorted(maps.Keys(t.ws.Tools.Servers)) {
		options = append(options, other+"."+cmp.Or(own, "*"))
	}
	t.problems.Add(name.Position, "there is no tool %q%s", name.Value, suggest.Hint(name.Value, options))
}

func (t *toolbox) command(name string, written config.Command) *toolFacts {
	t.checkEntry(name, written.ToolEntry, written.Env)
	command := written.Command
	command.Parameters = t.parameters(written.Params)
	put(&t.reached.Commands, name, command)
	return &toolFacts{parameters: command.Parameters}
}

// server adds an MCP server to the toolbox, and reports false if there is none of that name.
func (t *toolbox) server(name string) bool {
	written, ok := t.ws.Tools.Servers[name]
	if _, reached := t.reached.Servers[name]; ok && !reached {
		t.checkEntry(name, written.ToolEntry, written.Endpoint.Env)
		put(&t.reached.Servers, name, written.MCPServer)
	}
	return ok
}

func (t *toolbox) checkEntry(name string, entry config.ToolEntry, variables []string) {
	t.problems = append(t.problems, entry.Problems...)
	_, isServer := t.ws.Tools.Servers[name]
	hides := func(other string) bool { return strings.HasPrefix(other, name+".") }
	if isServer && slices.ContainsFunc(builtinNames(), hides) || !isServer && name == finishTool {
		t.problems.Add(entry.Position, "the name %s is taken by the built-in tools; choose another", name)
	}
	t.checkVariables(name, entry, variables)
}

// checkVariables refuses to pass on a variable that holds one of the fleet's own secrets.
func (t *toolbox) checkVariables(name string, entry config.ToolEntry, variables []string) {
	for _, variable := range variables {
		// The variable may be a provider's key in a part of models.yaml that could not be read.
		t.problems = append(t.problems, t.ws.Models.Problems...)
		if holds := cmp.Or(t.ws.Models.ReservedVariable(variable), t.ws.Tools.ReservedVariable(variable)); holds != "" {
			t.problems.Add(entry.Position, "%s cannot be given %s, which is %s; give the tool a variable of its own", name, variable, holds)
		}
	}
}

// parameters checks a params schema. It gives nil if the schema is wrong.
func (t *toolbox) parameters(written config.Schema) json.RawMessage {
	if written.JSON == nil {
		return json.RawMessage(tool.AnyObject)
	}
	var top struct {
		Type string `json:"type"`
	}
	cleaned := t.cleanSchema("params", written)
	if cleaned != nil && (json.Unmarshal(cleaned, &top) != nil || top.Type != "object") {
		t.problems.Add(written.Position, "params is a JSON Schema with type: object, such as {type: object, properties: {channel: {type: string}}}")
		return nil
	}
	return cleaned
}

// needsApproval reports whether a call of the tool, or of any that a pattern or a tool pipeline reaches, waits for a person.
func (t *toolbox) needsApproval(name string) bool {
	box := t.reached
	if _, isPipeline := box.Pipelines[name]; isPipeline {
		return t.known[name].guarded
	}
	serverName, own, _ := strings.Cut(name, ".")
	server := box.Servers[serverName]
	if policy, ok := server.Tools[own]; ok {
		return policy.Approval
	}
	prefix, isPattern := strings.CutSuffix(own, "*")
	for configured, policy := range server.Tools {
		if isPattern && policy.Approval && strings.HasPrefix(configured, prefix) {
			return true
		}
	}
	return server.Approval || box.Commands[name].Approval || slices.Contains(box.GuardedBuiltins, name)
}

// checkAll checks every entry, whether or not anything uses it.
func (t *toolbox) checkAll() {
	t.checkFile()
	for _, name := range t.names() {
		t.use(config.Text{Value: name})
	}
	for name := range t.ws.Tools.Servers {
		t.server(name)
	}
	for name := range t.ws.Tools.Resources {
		t.resource(config.Text{Value: name})
	}
}
