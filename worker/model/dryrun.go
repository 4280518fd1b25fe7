package model

import (
	"context"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// DryRun answers every call with a marked placeholder that fits the schema. It needs no key, uses no
// network and reports no tokens.
type DryRun struct{}

// Call implements Caller.
func (DryRun) Call(ctx context.Context, request Request) (Reply, error) {
	if ctx.Err() != nil {
		return Reply{}, &Error{Class: Retry, Message: "the dry run's call was interrupted"}
	}
	text := schema.PlaceholderText + " No model was called."
	if len(request.Schema) > 0 {
		text = string(schema.Placeholder(request.Schema))
	}
	message := protocol.Message{Role: protocol.RoleAssistant, Text: text, Stop: protocol.StopEnd}
	return Reply{Message: message, UsageKnown: true}, nil
}
