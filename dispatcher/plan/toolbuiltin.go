package plan

import (
	"encoding/json"
	"fmt"
	"sync"

	"agentfleet/config"
	"agentfleet/internal/ticket"
)

const lintTool = "ticket.lint"

// builtinTools is the catalogue of built-in tools, by name.
var builtinTools = sync.OnceValue(func() map[string]toolFacts {
	tools := map[string]toolFacts{}
	for _, each := range config.BuiltinTools() {
		facts := toolFacts{
			parameters: each.Parameters, output: each.Output, text: each.Output == nil,
			toolNeeds: toolNeeds{ticket: each.NeedsTicket, resource: each.NeedsResource, writable: each.NeedsWritable},
		}
		if each.Name == lintTool {
			facts.parameters = withLintRules(each.Parameters)
		}
		tools[each.Name] = facts
	}
	return tools
})

// withLintRules adds the names of the rules, which the catalogue lies too low to know.
func withLintRules(parameters json.RawMessage) json.RawMessage {
	rules, _ := json.Marshal(ticket.LintRules()) // Strings always encode.
	return fmt.Appendf(nil, `{"allOf":[%s,{"properties":{"ignore":{"items":{"enum":%s}}}}]}`, parameters, rules)
}
