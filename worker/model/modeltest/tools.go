package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"agentfleet/protocol"
)

var (
	toolName      = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	parameterName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)
)

// madeCalls are the scripted calls that the request lets the model make.
func madeCalls(request Request, answer Answer) []protocol.ToolCall {
	if request.AnswerOnly || request.dropsCalls {
		return nil
	}
	calls := slices.Clone(answer.ToolCalls)
	for i := range calls {
		if calls[i].ID == "" && !answer.OmitCallIDs {
			calls[i].ID = fmt.Sprintf("call_%d_%d", request.Number, i+1)
		}
	}
	return calls
}

func (r *Request) setToolChoice(choice string) error {
	r.AnswerOnly = choice == "none"
	switch {
	case choice != "" && len(r.Tools) == 0:
		return errors.New("tool_choice needs tools")
	case choice != "" && choice != "auto" && choice != "none":
		return errors.New("this model cannot be forced to use a tool")
	}
	return nil
}

func checkTools(r *Request) error {
	named := map[string]bool{}
	for _, tool := range r.Tools {
		if !toolName.MatchString(tool.Name) || named[tool.Name] {
			return fmt.Errorf("the tool name %q must be unique and match %s", tool.Name, toolName)
		}
		named[tool.Name] = true
		if err := checkParameters(tool.Parameters); err != nil {
			return fmt.Errorf("invalid parameters for tool %s: %w", tool.Name, err)
		}
	}
	return nil
}

// parameters has the keywords that a vendor is particular about. Their types are those of draft 2020-12.
type parameters struct {
	Dialect          string                     `json:"$schema"`
	Reference        string                     `json:"$ref"`
	Type             json.RawMessage            `json:"type"`
	Not              json.RawMessage            `json:"not"`
	Enum             json.RawMessage            `json:"enum"`
	Items            json.RawMessage            `json:"items"`
	Properties       map[string]json.RawMessage `json:"properties"`
	AllOf            []json.RawMessage          `json:"allOf"`
	AnyOf            []json.RawMessage          `json:"anyOf"`
	OneOf            []json.RawMessage          `json:"oneOf"`
	Required         []string                   `json:"required"`
	ExclusiveMinimum json.Number                `json:"exclusiveMinimum"`
}

func checkParameters(raw json.RawMessage) error {
	var root parameters
	if err := json.Unmarshal(raw, &root); err != nil {
		return err
	}
	if string(root.Type) != `"object"` || root.Properties == nil {
		return errors.New("the top must be an object with properties")
	}
	if root.Reference != "" || root.Not != nil || root.Enum != nil || len(root.AllOf)+len(root.AnyOf)+len(root.OneOf) > 0 {
		return errors.New("the top may not have $ref, allOf, anyOf, oneOf, enum or not")
	}
	return checkParameter(raw)
}

func checkParameter(raw json.RawMessage) error {
	if raw == nil || string(raw) == "true" || string(raw) == "false" {
		return nil
	}
	var schema parameters
	if err := json.Unmarshal(raw, &schema); err != nil || schema.Dialect != "" {
		return errors.New("it must be JSON Schema draft 2020-12, without $schema")
	}
	if string(schema.Type) == `"array"` && schema.Items == nil {
		return errors.New("an array needs items")
	}
	err := checkParameter(schema.Items)
	for _, inner := range schema.Properties {
		err = errors.Join(err, checkParameter(inner))
	}
	for _, inner := range slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf) {
		err = errors.Join(err, checkParameter(inner))
	}
	return err
}

// checkCalls wants every call answered once, before anything else is said.
func checkCalls(r *Request) error {
	used, open := map[string]bool{"": true}, map[string]bool{}
	for i, message := range r.Messages {
		switch isResult := message.Role == protocol.RoleTool; {
		case isResult && !open[message.CallID]:
			return fmt.Errorf("message %d: no tool call %q awaits a result", i, message.CallID)
		case isResult:
			delete(open, message.CallID)
		case len(open) > 0:
			return fmt.Errorf("message %d: a tool call before it has no result", i)
		case len(message.ToolCalls) > 0 && message.Raw == nil:
			return fmt.Errorf("message %d: tool calls must come back with their signed reasoning", i)
		}
		for _, call := range message.ToolCalls {
			var arguments map[string]json.RawMessage
			switch {
			case used[call.ID]:
				return fmt.Errorf("message %d: every tool call needs an id of its own", i)
			case !r.anyCallName && !toolName.MatchString(call.Name):
				return fmt.Errorf("message %d: a tool call's name must match %s", i, toolName)
			case json.Unmarshal([]byte(call.Arguments), &arguments) != nil || arguments == nil:
				return fmt.Errorf("message %d: a tool call's arguments must be a JSON object", i)
			}
			used[call.ID], open[call.ID] = true, true
		}
	}
	if len(open) > 0 {
		return errors.New("a tool call has no result")
	}
	return nil
}
