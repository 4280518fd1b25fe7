package config

import (
	"cmp"

	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

// ToolPipeline is a tool pipeline as written. Its names and references are not yet resolved.
type ToolPipeline struct {
	ToolEntry
	Description string
	Params      Schema
	Approval    bool
	Steps       []ToolStep
}

// ToolStep is a step of a tool pipeline. It has at most one of Transform and JQ.
type ToolStep struct {
	Position
	Name string
	Tool Text
	// Params is a mapping, a text that should be one reference, or nil.
	Params        *yamltree.Node
	Transform, JQ Text
}

const ownPolicyAdvice = "set it on the tools that the steps use"

var (
	toolPipelineShape = shape{
		keys: []string{"description", "params", "approval", "steps"},
		misplaced: map[string]string{
			"effect": ownPolicyAdvice, "timeout": ownPolicyAdvice, "env": ownPolicyAdvice,
			"parameters": paramsAdvice, "input": paramsAdvice, "input_schema": paramsAdvice,
		},
	}
	toolStepShape = shape{
		keys: []string{"name", "tool", "params", "transform"},
		misplaced: map[string]string{
			"agent": "a tool pipeline has only tools and transforms; a pipeline with agents goes in pipelines/",
			"jq":    "write transform: {jq: EXPR}", "approval": "set it on the step's tool, or on the whole tool pipeline",
			"timeout": "set it on the step's tool", "input": paramsAdvice,
		},
	}
)

func readToolPipeline(v value) ToolPipeline {
	r := v.record(toolPipelineShape)
	pipeline := ToolPipeline{
		Description: r.get("description").word().Value, Params: r.get("params").schema(), Approval: r.get("approval").approval(false),
	}
	steps, names := r.need("steps"), stepReader{lines: map[string]int{}}
	items := steps.items("a step")
	if items != nil && len(items) == 0 || len(items) > protocol.MaxSteps {
		steps.refuse("a tool pipeline has from 1 to %d steps", protocol.MaxSteps)
		items = nil
	}
	for _, item := range items {
		step := item.record(toolStepShape)
		pipeline.Steps = append(pipeline.Steps, readToolStep(step, names.name(step.get("name"))))
	}
	taken := names.taken()
	for i, step := range pipeline.Steps {
		if step.Name == "" {
			pipeline.Steps[i].Name = taken.Fresh(StepNameOf(cmp.Or(step.Tool.Value, step.Transform.Value, "jq")))
		}
	}
	pipeline.ToolEntry = r.toolEntry()
	return pipeline
}

func readToolStep(r record, name string) ToolStep {
	params, transform := r.get("params"), r.get("transform")
	step := ToolStep{Position: r.position(), Name: name, Tool: r.get("tool").filled(), Params: params.node}
	if transform.given() && transform.node.Kind == yamltree.Mapping {
		step.JQ = transform.record(shapeOf("jq")).need("jq").filled()
	} else {
		step.Transform = transform.filled()
	}
	switch {
	case r.lacks("tool", "transform", "agent", "jq"):
		r.refuse("a step of a tool pipeline needs a tool, a transform or both")
	case params.given() && r.lacks("tool", "agent"):
		params.refuse("params is for a step with a tool; a transform takes the previous step's output")
	}
	return step
}
