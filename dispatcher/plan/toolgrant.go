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
	has := bothNeeds(t.offered(agent.Resources), builtin.Needs{Writable: agent.Checkout, Checkout: agent.Checkout})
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
			names = t.matching(written, prefix, has)
		}
		for _, name := range names {
			if facts := t.use(config.Text{Position: written.Position, Value: name}); facts != nil {
				t.checkWritable(written.Position, name, facts.needs, has)
				grant.Tools, needs = append(grant.Tools, name), bothNeeds(needs, facts.needs)
			}
		}
	}
	slices.Sort(grant.Tools)
	grant.Tools, grant.Resources = slices.Compact(grant.Tools), t.resources(agent.Resources, needs)
	if agent.Checkout && len(grant.Resources) > 0 {
		t.checkouts = append(t.checkouts, grant.Resources[0])
	}
	return grant
}

// matching expands a pattern. It leaves out the built-ins that lack a writable resource, so that "files.*" works on read-only resources.
func (t *toolbox) matching(pattern config.Text, prefix string, has builtin.Needs) []string {
	t.checkFile()
	names := slices.DeleteFunc(t.names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if len(names) == 0 {
		t.unknown(pattern)
	}
	usable := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		found, _ := builtin.Named(name)
		return lacks(found.Needs, has) != ""
	})
	if len(usable) == 0 {
		return names
	}
	return usable
}

// offered gives the needs that the listed resources meet. An unknown resource meets all, since its name is reported already,
// and so does one that an earlier agent takes as a checkout.
func (t *toolbox) offered(listed []config.Text) (has builtin.Needs) {
	if len(listed) == 0 {
		listed = []config.Text{{Value: config.DefaultResource}}
	}
	for _, name := range listed {
		resource, ok := t.ws.Tools.Resources[name.Value]
		all := !ok || slices.Contains(t.checkouts, name.Value)
		has = bothNeeds(has, builtin.Needs{Writable: all || resource.Writable, Checkout: all || resource.Writable && resource.Git != nil})
	}
	return has
}

// lacks says what a tool needs and its resources do not offer. It is empty if they offer all.
func lacks(needs, has builtin.Needs) string {
	switch {
	case needs.Checkout && !has.Checkout:
		return "a writable repository; list one under resources: here, and give it git and writable: true in tools.yaml"
	case needs.Writable && !has.Writable:
		return "a writable resource; list one under resources: here, and give it writable: true in tools.yaml"
	}
	return ""
}

func (t *toolbox) checkWritable(at config.Position, tool string, needs, has builtin.Needs) {
	if lack := lacks(needs, has); lack != "" {
		t.problems.Add(at, "%s needs %s", tool, lack)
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
	t.granted = append(t.granted, names)
	return names
}

func (t *toolbox) resource(name config.Text) bool {
	t.checkFile()
	resource, ok := t.ws.Tools.Resources[name.Value]
	if ok {
		t.problems = slices.Concat(t.problems, resource.Problems, resource.Unfit)
		put(&t.reached.Resources, name.Value, resource.Resource)
		if resource.Git != nil {
			t.checkVariables(name.Value, resource.ToolEntry, resource.Git.Env)
			if holds := t.ws.Models.ReservedVariable(resource.Git.TokenEnv); resource.Git.TokenEnv != "" && holds != "" {
				t.problems.Add(resource.Position, "token_env cannot be %s, which is %s", resource.Git.TokenEnv, holds)
			}
		}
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
		if resource.Git != nil {
			check(name, entry.ToolEntry, protocol.Program{}, gitVariables(resource.Git, opts.DryRun))
		} else if info, err := os.Stat(resource.Path); len(entry.Problems) == 0 && (err != nil || !info.IsDir()) {
			problems.Add(entry.Position, "the resource %s is not a folder that exists; its path starts from the folder of tools.yaml", name)
		}
	}
	return problems
}
