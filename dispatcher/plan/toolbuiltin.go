package plan

import (
	"encoding/json"
	"sync"

	"agentfleet/internal/ticket"
)

const lintSchema = `{"type":"object","properties":{"lint":{"type":"array","items":{"type":"object",` +
	`"properties":{"rule":{"type":"string"},"message":{"type":"string"}},"required":["rule","message"]}}},"required":["lint"]}`

// builtinTools is the catalogue of built-in tools, by name.
var builtinTools = sync.OnceValue(func() map[string]toolFacts {
	rules, _ := json.Marshal(ticket.LintRules())
	return map[string]toolFacts{"ticket.lint": {
		parameters: json.RawMessage(`{"type":"object","properties":{"ignore":{"type":"array","items":{"enum":` + string(rules) + `}}}}`),
		output:     json.RawMessage(lintSchema), toolNeeds: toolNeeds{ticket: true},
	}}
})
