package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/config/yamltree"
	"agentfleet/dispatcher/plan/shell"
	"agentfleet/protocol"
)

// bindShell moves the placeholders of a shell.run command into its env, so that no value is ever part of the command.
func (p *paramsReader) bindShell(params *protocol.Value, written *yamltree.Node) {
	at := p.at(nodeAt(written, []string{"command"}).Line)
	refuse := func(cause string, example protocol.Template) {
		p.problems.Add(at, `the command of %s: %s; write the command out, and give it the value as data, `+
			`as in {command: 'grep -rF -- "$VALUE" .', env: {VALUE: %q}}`, protocol.ShellTool, cause, p.spell(example))
	}
	command, env := params.Object["command"], params.Object["env"]
	for _, whole := range []protocol.Template{params.Text, env.Text} {
		if whole != nil {
			refuse("a placeholder cannot stand for all of params or of env", whole)
			return
		}
	}
	first := slices.IndexFunc(command.Text, func(part protocol.Part) bool { return part.Source != "" })
	if first < 0 {
		return
	}
	script, err := shell.Bind(command.Text)
	if err != nil {
		refuse(err.Error(), command.Text[first:first+1])
		return
	}
	var fixed map[string]json.RawMessage
	_ = json.Unmarshal(env.Literal, &fixed) // The tool's schema refuses an env that is not an object.
	variables := maps.Clone(env.Object)
	for name, value := range fixed {
		put(&variables, name, protocol.Value{Literal: value})
	}
	for name := range variables {
		if strings.HasPrefix(name, shell.VariablePrefix) {
			p.problems.Add(at, "the variable %s is taken by the command's placeholders; choose another name", name)
		}
	}
	for name, part := range script.Variables {
		// With a second, empty part, the value is filled in as text and is never left out as optional.
		put(&variables, name, protocol.Value{Text: protocol.Template{part, {}}})
	}
	text := json.RawMessage(protocol.QuoteJSON(script.Text))
	params.Object["command"], params.Object["env"] = protocol.Value{Literal: text}, protocol.Value{Object: variables}
}
