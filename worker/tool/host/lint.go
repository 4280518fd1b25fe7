package host

import (
	"context"
	"encoding/json"
	"errors"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/worker/tool"
)

func findBuiltin(scope tool.Scope, name string) (tool.Tool, bool, error) {
	return tool.Tool{
		Name: name, Parameters: json.RawMessage(`{"type":"object"}`), Effect: protocol.EffectRead, Resource: "ticket",
		Run: func(_ context.Context, call tool.Call) (tool.Output, error) {
			var options struct {
				Ignore []string `json:"ignore"`
			}
			if json.Unmarshal(call.Arguments, &options) != nil || scope.Ticket == nil {
				return tool.Output{}, errors.New("ticket.lint needs a ticket and a list of rule names")
			}
			text, err := json.Marshal(struct {
				Lint []ticket.Problem `json:"lint"`
			}{ticket.Lint(*scope.Ticket, options.Ignore)})
			return tool.Output{Text: string(text), Structured: true}, err
		},
	}, name == "ticket.lint", nil
}
