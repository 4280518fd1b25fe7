package provider

import (
	"cmp"
	"encoding/json"
	"strings"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// blankTurn stands in for a message without text, which providers refuse.
const blankTurn = "(empty)"

// prompt is a request in the terms that all adapters share.
type prompt struct {
	model     *protocol.Model
	maxOutput int64
	// flex asks for the flex tier.
	flex bool
	// windowBound says that maxOutput has been lowered to fit the context window.
	windowBound bool
	// newKey is as in model.Request.
	newKey bool
	// workspace is the Anthropic workspace to name, if any.
	workspace string
	system    string
	// shared counts the bytes at the start of system that all the agent's conversations share. Zero means all of it.
	shared int
	// turns all have text or tool calls. A turn that has Raw is replayed from Raw.
	turns []protocol.Message
	// tools have parameters that the provider takes. With answerOnly, no tool may be called.
	tools      []protocol.ToolDefinition
	answerOnly bool
	// schema is the whole output schema, and enforced is the reduced schema, if the provider is to enforce one.
	schema, enforced json.RawMessage
	// inWords says that system ends with the schema.
	inWords bool
	// schemaRefused says that the schema is not enforced because the model refuses it.
	schemaRefused bool
	marks         cacheMarks
	// breakpoints says that a model which speaks Responses takes the marks.
	breakpoints bool
}

// newPrompt depends on nothing but the request, so that any process can read the reply to a call in a batch.
func newPrompt(request *model.Request) *prompt {
	p := &prompt{model: &request.Model, maxOutput: cmp.Or(request.MaxOutputTokens, request.Model.MaxOutputTokens)}
	p.flex, p.newKey = request.Tier == protocol.TierFlex, request.NewKey
	for _, tool := range request.Tools() {
		tool.Parameters = model.ToolParameters(tool.Parameters, request.Model.Provider.Kind)
		p.tools, p.answerOnly = append(p.tools, tool), request.AnswerOnly
	}
	if len(request.Schema) > 0 {
		p.setSchema(request)
	}
	var system []string
	for _, message := range request.Messages {
		if !p.replaysRaw(&message) {
			message.Raw = nil
		}
		switch blank := strings.TrimSpace(message.Text) == ""; {
		case message.Role == protocol.RoleSystem && blank:
		case message.Role == protocol.RoleSystem:
			system = append(system, message.Text)
			if message.Varying > 0 {
				p.shared = len(message.Text) - message.Varying
			}
		case blank && len(message.ToolCalls) == 0:
			message.Text, message.Raw = blankTurn, nil
			fallthrough
		default:
			p.turns = append(p.turns, message)
		}
	}
	if p.inWords {
		system = append(system, request.SchemaInstruction())
	}
	p.system, p.marks = strings.Join(system, "\n\n"), p.placeMarks(request)
	p.fitWindow()
	return p
}

func (p *prompt) setSchema(request *model.Request) {
	kind := p.model.Provider.Kind
	toolsFirst := kind.Spec().SchemaBlocksTools && len(p.tools) > 0 && !p.answerOnly
	if !toolsFirst && !request.SchemaRefused {
		p.enforced = schema.Reduce(request.Schema, kind)
	}
	p.schema, p.schemaRefused, p.inWords = request.Schema, request.SchemaRefused, p.enforced == nil || request.AlwaysInWords()
}

// schemaCaused reports whether the provider refused the prompt for its enforced schema.
func (p *prompt) schemaCaused(failed *failure) bool { return p.enforced != nil && failed.blamesSchema }

// replaysRaw is false if the provider would refuse the raw turn. Only the turn's text is then sent.
func (p *prompt) replaysRaw(turn *protocol.Message) bool {
	if turn.Stop == protocol.StopAborted || turn.Stop == protocol.StopBadSchema || turn.Stop == protocol.StopBadCall {
		// The turn's tool calls were not run, and so have no results.
		return false
	}
	// Anthropic binds thinking to the system prompt. Without tools, that prompt changes when one call of a
	// conversation has its schema enforced and another does not, as after a move to another worker.
	return !p.model.Provider.Kind.Spec().BindsReasoning || len(p.tools) > 0 || turn.SchemaInWords == p.inWords
}
