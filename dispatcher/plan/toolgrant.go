package plan

import (
	"maps"
	"os"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/internal/tool/builtin"
	"agentfleet/protocol"
)

// grant resolves an agent's tools and resources. Patterns are expanded to names, except those over an MCP server's tools.
func (t *toolbox) grant(agent *config.Agent) protocol.Grant {
	var grant protocol.Grant
	var needs builtin.Needs
	writable := t.anyWritable(agent.Resources)
	for _, written := range agent.Tools {
		prefix, isPattern := strings.CutSuffix(written.Value, "*")
		server, _, dotted := strings.Cut(prefix, ".")
		names := []string{written.Value}
		switch {
		case prefix == "" || strings.Contains(prefix, "*"):
			t.problems.Add(written.Position, `%q cannot be a pattern; write the start of a name and then *, such as "files.*"`, written.Value)
			continue
		case isPattern && dotted && t.server(server):
			t.checkFile()
			grant.Tools = append(grant.Tools, written.Value)
			continue
		case isPattern:
			names = t.matching(written, prefix, writable)
		}
		for _, name := range names {
			if facts := t.use(config.Text{Position: written.Position, Value: name}); facts != nil {
				t.checkWritable(written.Position, name, facts.needs, writable)
				grant.Tools, needs = append(grant.Tools, name), bothNeeds(needs, facts.needs)
			}
		}
	}
	slices.Sort(grant.Tools)
	grant.Tools, grant.Resources = slices.Compact(grant.Tools), t.resources(agent.Resources, needs)
	return grant
}

// matching expands a pattern. It leaves out the built-ins that lack a writable resource, so that "files.*" works on read-only resources.
func (t *toolbox) matching(pattern config.Text, prefix string, writable bool) []string {
	t.checkFile()
	names := slices.DeleteFunc(t.names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if len(names) == 0 {
		t.unknown(pattern)
	}
	usable := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		found, _ := builtin.Named(name)
		return found.Needs.Writable && !writable
	})
	if len(usable) == 0 {
		return names
	}
	return usable
}

// anyWritable counts an unknown resource as writable, since the unknown name is reported already.
func (t *toolbox) anyWritable(listed []config.Text) bool {
	if len(listed) == 0 {
		listed = []config.Text{{Value: config.DefaultResource}}
	}
	return slices.ContainsFunc(listed, func(name config.Text) bool {
		resource, ok := t.ws.Tools.Resources[name.Value]
		return !ok || resource.Writable
	})
}

func (t *toolbox) checkWritable(at config.Position, tool string, needs builtin.Needs, writable bool) {
	if needs.Writable && !writable {
		t.problems.Add(at, "%s needs a writable resource; list one under resources: here, and give it writable: true in tools.yaml", tool)
	}
}

// resources resolves the listed resources. If none is listed and the tools need one, it gives the default resource.
func (t *toolbox) resources(listed []config.Text, needs builtin.Needs) (names []string) {
	if len(listed) == 0 && needs.Resource {
		listed = []config.Text{{Value: config.DefaultResource}}
	}
	for _, name := range listed {
		if t.resource(name) && !slices.Contains(names, name.Value) {
			names = append(names, name.Value)
		}
	}
	return names
}

func (t *toolbox) resource(name config.Text) bool {
	t.checkFile()
	resource, ok := t.ws.Tools.Resources[name.Value]
	if ok {
		t.problems = slices.Concat(t.problems, resource.Problems, resource.Unfit)
		put(&t.reached.Resources, name.Value, resource.Resource)
	} else if len(t.ws.Tools.Problems) == 0 {
		t.problems.Add(name.Position, "there is no resource %q in tools.yaml%s",
			name.Value, suggest.Hint(name.Value, slices.Sorted(maps.Keys(t.ws.Tools.Resources))))
	}
	return ok
}

// missing lists what the reached tools need and this machine lacks. Workers on other machines check for themselves.
func (t *toolbox) missing(opts Options) (problems config.Problems) {
	if opts.KeysElsewhere {
		return nil
	}
	check := func(name string, entry config.ToolEntry, program protocol.Program, variables []string) {
		if len(entry.Problems) > 0 {
			return
		}
		if len(program.Args) > 0 {
			if _, err := config.FindProgram(program); err != nil {
				problems.Add(entry.Position, "%s: %v", name, err)
			}
		}
		if err := config.CheckVariables(variables, opts.Getenv); err != nil {
			problems.Add(entry.Position, "%s: %v", name, err)
		}
	}
	for name, command := range t.reached.Commands {
		if !opts.DryRun || command.Effect == protocol.EffectRead && !command.Approval {
			check(name, t.ws.Tools.Commands[name].ToolEntry, command.Program, command.Env)
		}
	}
	for name, server := range t.reached.Servers {
		check(name, t.ws.Tools.Servers[name].ToolEntry, server.Endpoint.Program, server.Endpoint.Env)
	}
	for name, resource := range t.reached.Resources {
		entry := t.ws.Tools.Resources[name]
		if info, err := os.Stat(resource.Path); len(entry.Problems) == 0 && (err != nil || !info.IsDir()) {
			problems.Add(entry.Position, "the resource %s is not a folder that exists; its path starts from the folder of tools.yaml", name)
		}
	}
	return problems
}
