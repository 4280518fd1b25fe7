// Package builtin has the tools that need no entry in tools.yaml. The compiler checks steps against their
// definitions, and the worker runs them.
//
// To add a tool, write its Definition beside its code and name it in All.
package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// All lists the built-in tools.
func All() []Definition {
	return []Definition{
		filesRead, filesList, filesSearch, filesWrite, filesEdit, gitDiff, gitLog, gitRestore, shellRun, artifactSave,
		ticketLint, ticketComment, ticketLabel,
	}
}

// Named gives the built-in tool with a name, and false if there is none.
func Named(name string) (Definition, bool) {
	for _, d := range All() {
		if d.Name == name {
			return d, true
		}
	}
	return Definition{}, false
}

// Definition is a built-in tool: what a model is told of it, what it needs, and its code.
type Definition struct {
	// Name is KIND.ACTION. The audit records KIND as the type of resource that the tool reaches.
	Name string
	// Description and Parameters, the JSON Schema of the arguments, are written for a model.
	Description string
	Parameters  json.RawMessage
	// Output is the schema of a structured answer, and nil for a tool that answers in text.
	Output json.RawMessage
	Effect protocol.Effect
	Needs  Needs
	// ApprovedAs may name a tool that makes the same changes. Its approval applies here too, unless tools.yaml names this tool.
	ApprovedAs string

	run runFunc
	// inCheckout may replace Description, for a step whose default resource is a repository.
	inCheckout string
	// stepLimits is an optional second schema for StepParameters. Models are not shown it.
	stepLimits string
	// prepare is optional. It adapts the bound tool to the step's resources, or says why this worker cannot run it.
	prepare func(use, *tool.Tool) error
}

// Needs is what a step must have to use a tool. Writable is set only together with Resource, and Checkout, which asks
// for the writable resource to be a repository, only together with Writable.
type Needs struct{ Ticket, Resource, Writable, Checkout bool }

// StepParameters is the schema against which the compiler checks the params of a step.
func (d Definition) StepParameters() json.RawMessage {
	if d.stepLimits == "" {
		return d.Parameters
	}
	return fmt.Appendf(nil, `{"allOf":[%s,%s]}`, d.Parameters, d.stepLimits)
}

// Bind makes the tool for one step. The caller sets Check, since Run relies on arguments that fit Parameters.
// A missing folder or git is noticed only when the tool runs, so an agent that never calls the tool needs neither.
func (d Definition) Bind(scope tool.Scope) (tool.Tool, error) {
	u := use{Scope: scope}
	for _, name := range scope.Grant.Resources {
		resource, ok := scope.Toolbox.Resources[name]
		if ok && d.Needs.Resource && (resource.Writable || !d.Needs.Writable) && (resource.Git != nil || !d.Needs.Checkout) {
			u.resources = append(u.resources, name)
		}
	}
	u.resources = slices.Compact(slices.Sorted(slices.Values(u.resources)))
	switch {
	case d.Needs.Ticket && scope.Ticket == nil:
		return tool.Tool{}, fmt.Errorf("%s needs a ticket, and this run has none", d.Name)
	case d.Needs.Writable && len(u.resources) == 0:
		return tool.Tool{}, fmt.Errorf("%s needs a resource with writable: true, and this step has none", d.Name)
	case d.Needs.Resource && len(u.resources) == 0:
		return tool.Tool{}, fmt.Errorf("%s needs a resource, and this step has none", d.Name)
	}
	if u.isRepository(u.defaultResource()) {
		d.Description = cmp.Or(d.inCheckout, d.Description)
	}
	kind, _, _ := strings.Cut(d.Name, ".")
	// A pinned commit cannot change, so what a tool did with it stays valid.
	isFolder := func(name string) bool { return !u.isRepository(name) }
	bound := tool.Tool{
		Name: d.Name, Description: d.Description + u.describeFolders(), Parameters: d.Parameters,
		Effect: d.Effect, Resource: kind, Outside: slices.ContainsFunc(u.resources, isFolder),
		Approval: slices.Contains(scope.Toolbox.GuardedBuiltins, d.Name),
		Run: func(ctx context.Context, call tool.Call) (tool.Output, error) {
			return d.run(ctx, use{Scope: scope, Call: call, resources: u.resources})
		},
	}
	var err error
	if d.prepare != nil {
		err = d.prepare(u, &bound)
	}
	return bound, err
}

// The parts of schemas that several tools share.
const (
	resourceParameter = `"resource":{"type":"string","description":"The folder to work in, by name. Leave it out for the default one"}`
	fileParameter     = `"path":{"type":"string","minLength":1,"description":"The file's path from the top of the folder, such as src/main.go"}`
	textsSchema       = `{"type":"array","items":{"type":"string"}}`
)

// objectSchema takes the members of "properties" and of "required", as JSON.
func objectSchema(properties, required string) json.RawMessage {
	if required != "" {
		required = `,"required":[` + required + `]`
	}
	return json.RawMessage(`{"type":"object","properties":{` + properties + `}` + required + `,"additionalProperties":false}`)
}

func listSchema(properties, required string) string {
	return `{"type":"array","items":` + string(objectSchema(properties, required)) + `}`
}
