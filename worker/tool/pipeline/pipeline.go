// Package pipeline runs tool pipelines. A pipeline runs tools only through its caller, which journals, audits and
// counts each inner call.
package pipeline

import (
	"context"
	"encoding/json"
	"fmt"

	"agentfleet/internal/language/transform"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// Tool makes a tool of a tool pipeline. The caller sets Check.
func Tool(name string, spec protocol.ToolPipeline) tool.Tool {
	return tool.Tool{
		Name: name, Description: spec.Description, Parameters: spec.Parameters, Approval: spec.Approval, Composite: true,
		Run: func(ctx context.Context, call tool.Call) (output tool.Output, err error) {
			// A first step that only transforms takes the arguments.
			output = tool.Output{Text: string(call.Arguments), Structured: true}
			for _, step := range spec.Steps {
				if output, err = runStep(ctx, step, call, output); err != nil {
					return tool.Output{}, fmt.Errorf("step %s: %w", step.Name, err)
				}
			}
			return output, nil
		},
	}
}

func runStep(ctx context.Context, step protocol.ToolStep, call tool.Call, previous tool.Output) (tool.Output, error) {
	output := previous
	if step.Tool != "" {
		if err := protocol.CheckShellParams(step.Tool, step.Params); err != nil {
			return tool.Output{}, err
		}
		from := sources{input: call.Arguments, previous: asJSON(previous)}
		arguments, err := from.arguments(step.Params)
		if err != nil {
			return tool.Output{}, err
		}
		if output, err = call.Inner(ctx, step.Name, step.Tool, arguments); err != nil {
			return tool.Output{}, fmt.Errorf("%s: %w", step.Tool, err)
		}
	}
	if step.Transform == (protocol.Transform{}) {
		return output, nil
	}
	program, err := transform.Compile(step.Transform)
	if err != nil {
		return tool.Output{}, err
	}
	value, err := program.Apply(ctx, asJSON(output), call.Arguments)
	if err != nil {
		return tool.Output{}, fmt.Errorf("its transform failed: %w", err)
	}
	text, isText := asText(value)
	return tool.Output{Text: text, Structured: !isText}, nil
}

func asJSON(output tool.Output) json.RawMessage {
	if output.Structured {
		return json.RawMessage(output.Text)
	}
	return json.RawMessage(protocol.QuoteJSON(output.Text))
}

// asText gives a string as it is, and any other value as JSON.
func asText(value json.RawMessage) (text string, wasString bool) {
	if value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text, true
	}
	return string(value), false
}
