// Package builtin has the tools that need no entry in tools.yaml. Package config describes them.
package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/policy/landmark"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/sandbox"
	"agentfleet/protocol"
)

// folderTimeout bounds a file or git tool.
const folderTimeout = time.Minute

// reach is a scope as one tool has it.
type reach struct {
	tool.Scope
	// resources are those that the tool can use.
	resources []string
	// call is set once the tool runs.
	call tool.Call
}

type action func(ctx context.Context, r reach) (tool.Output, error)

var implementations = map[string]struct {
	effect protocol.Effect
	kind   string
	run    action
}{
	"files.read":     {protocol.EffectRead, "files", inFolder(readFile)},
	"files.list":     {protocol.EffectRead, "files", inFolder(listFiles)},
	"files.search":   {protocol.EffectRead, "files", inFolder(searchFiles)},
	"files.write":    {protocol.EffectIdempotent, "files", taking(writeFile)},
	"git.diff":       {protocol.EffectRead, "git", inFolder(gitDiff)},
	"git.log":        {protocol.EffectRead, "git", inFolder(gitLog)},
	"shell.run":      {protocol.EffectRead, shellKind, taking(runShell)},
	"artifact.save":  {protocol.EffectIdempotent, "artifact", taking(saveArtifact)},
	"ticket.lint":    {protocol.EffectRead, "ticket", taking(lintTicket)},
	"ticket.comment": {protocol.EffectIdempotent, "ticket", taking(draftComment)},
	"ticket.label":   {protocol.EffectIdempotent, "ticket", taking(draftLabels)},
}

const shellKind = "shell"

// Find gives a built-in tool bound to a scope, and false if no built-in has the name. The caller adds Check:
// Run relies on its arguments fitting Parameters. A missing folder or git shows only when the tool runs,
// so an agent that does not call it needs neither.
func Find(scope tool.Scope, name string) (tool.Tool, bool, error) {
	described := config.BuiltinTools()
	index := slices.IndexFunc(described, func(t config.BuiltinTool) bool { return t.Name == name })
	if index < 0 {
		return tool.Tool{}, false, nil
	}
	about, implementation, r := described[index], implementations[name], reach{Scope: scope}
	for _, resource := range scope.Grant.Resources {
		if entry, ok := scope.Toolbox.Resources[resource]; ok && about.NeedsResource && (entry.Writable || !about.NeedsWritable) {
			r.resources = append(r.resources, resource)
		}
	}
	r.resources = slices.Compact(slices.Sorted(slices.Values(r.resources)))
	switch {
	case about.NeedsTicket && scope.Ticket == nil:
		return tool.Tool{}, true, fmt.Errorf("%s needs a ticket, and this run has none", name)
	case about.NeedsWritable && len(r.resources) == 0:
		return tool.Tool{}, true, fmt.Errorf("%s needs a resource with writable: true, and this step has none", name)
	case about.NeedsResource && len(r.resources) == 0:
		return tool.Tool{}, true, fmt.Errorf("%s needs a resource, and this step has none", name)
	}
	found := tool.Tool{
		Name: name, Description: about.Description + r.describe(), Parameters: about.Parameters,
		Effect: implementation.effect, Resource: implementation.kind, Outside: about.NeedsResource,
		Approval: slices.Contains(scope.Toolbox.GuardedBuiltins, name),
		Run: func(ctx context.Context, call tool.Call) (tool.Output, error) {
			return implementation.run(ctx, reach{Scope: scope, resources: r.resources, call: call})
		},
	}
	if found.Resource == shellKind {
		if slices.ContainsFunc(r.resources, r.writable) {
			found.Effect, found.AlsoReads = protocol.EffectWrite, true
		}
		return found, true, sandbox.Check(r.Toolbox.Resources)
	}
	return found, true, nil
}

func (r reach) writable(resource string) bool { return r.Toolbox.Resources[resource].Writable }

// mayWrite reports whether any step of the run has a writable resource.
func (r reach) mayWrite() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.Toolbox.Resources)), r.writable)
}

func (r reach) grants(tool string) bool { return slices.Contains(r.Grant.Tools, tool) }

// describe tells a model which folders it has.
func (r reach) describe() string {
	if len(r.resources) == 0 {
		return ""
	}
	var notes []string
	for _, name := range r.resources {
		access := "read-only"
		if r.writable(name) {
			access = "writable"
		}
		if name == r.defaultResource() {
			access += ", the default"
		}
		notes = append(notes, name+" ("+access+")")
	}
	return " Folders: " + strings.Join(notes, ", ") + "."
}

func (r reach) defaultResource() string {
	if slices.Contains(r.resources, config.DefaultResource) {
		return config.DefaultResource
	}
	granted := slices.IndexFunc(r.Grant.Resources, func(name string) bool { return slices.Contains(r.resources, name) })
	return r.Grant.Resources[granted]
}

// choose gives the resource that a call names, or else the default one.
func (r reach) choose(name string) (string, error) {
	if name == "" {
		return r.defaultResource(), nil
	}
	if !slices.Contains(r.resources, name) {
		return "", fmt.Errorf("this tool cannot use %q.%s", name, r.describe())
	}
	return name, nil
}

// open opens the resource that a call names, if it is the folder that the dispatcher saw.
func (r reach) open(ctx context.Context, name string) (*folder.Folder, error) {
	name, err := r.choose(name)
	if err != nil {
		return nil, err
	}
	opened, err := folder.Open(r.Toolbox, name)
	if err != nil {
		return nil, err
	}
	resource := r.Toolbox.Resources[name]
	if err := landmark.Check(ctx, resource); err != nil {
		_ = opened.Close()
		return nil, &tool.MissingError{Message: fmt.Sprintf(
			"the folder %s of the resource %s on this worker %v; put its files there, or correct its path in tools.yaml", resource.Path, name, err)}
	}
	return opened, nil
}

// taking decodes a tool's arguments.
func taking[A any](run func(context.Context, reach, A) (tool.Output, error)) action {
	return func(ctx context.Context, r reach) (tool.Output, error) {
		var arguments A
		if err := json.Unmarshal(r.call.Arguments, &arguments); err != nil {
			return tool.Output{}, fmt.Errorf("the arguments cannot be read: %w", err)
		}
		return run(ctx, r, arguments)
	}
}

// inResource is embedded in the arguments of the tools that work in one folder.
type inResource struct {
	Resource string `json:"resource"`
}

func (i inResource) resource() string { return i.Resource }

// inFolder opens the folder that a tool's arguments name.
func inFolder[A interface{ resource() string }](run func(context.Context, reach, *folder.Folder, A) (tool.Output, error)) action {
	return taking(func(ctx context.Context, r reach, arguments A) (tool.Output, error) {
		opened, err := r.open(ctx, arguments.resource())
		if err != nil {
			return tool.Output{}, err
		}
		defer opened.Close()
		ctx, cancel := context.WithTimeoutCause(ctx, folderTimeout, errors.New("it timed out after a minute; ask for a smaller part"))
		defer cancel()
		return run(ctx, r, opened, arguments)
	})
}

// structured leaves <, > and & as they are, since models read the code in it.
func structured[T any](answer T) (tool.Output, error) {
	text, err := protocol.PlainJSON(answer)
	if err != nil {
		return tool.Output{}, err
	}
	if len(text) >= protocol.MaxOutputBytes {
		return tool.Output{}, fmt.Errorf("the answer is larger than %d MiB; ask for a smaller part", protocol.MaxOutputBytes>>20)
	}
	return tool.Output{Text: string(text), Structured: true}, nil
}

// firstOf shortens a list that may be long, and says so in its last item.
func firstOf(items []string) []string {
	const most = 100
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}
