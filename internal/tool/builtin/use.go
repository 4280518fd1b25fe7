package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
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

// use is what a tool's code knows of its step and of the call.
type use struct {
	tool.Scope
	tool.Call
	// resources are those that the tool may use. resource is the one that the call names, or else the default.
	resources []string
	resource  string
}

type runFunc func(context.Context, use) (tool.Output, error)

// withArguments decodes a call's arguments for a tool's code, and chooses the resource.
func withArguments[A any](run func(context.Context, use, A) (tool.Output, error)) runFunc {
	return func(ctx context.Context, u use) (tool.Output, error) {
		var arguments A
		var chosen struct {
			Resource string `json:"resource"`
		}
		if err := cmp.Or(json.Unmarshal(u.Arguments, &arguments), json.Unmarshal(u.Arguments, &chosen)); err != nil {
			return tool.Output{}, fmt.Errorf("the arguments cannot be read: %w", err)
		}
		if chosen.Resource != "" && !slices.Contains(u.resources, chosen.Resource) {
			return tool.Output{}, fmt.Errorf("this tool cannot use %q.%s", chosen.Resource, u.describeFolders())
		}
		u.resource = cmp.Or(chosen.Resource, u.defaultResource())
		return run(ctx, u, arguments)
	}
}

// inFolder is withArguments for a tool that reads one resource. It opens the folder, and allows the tool a minute.
func inFolder[A any](run func(context.Context, use, *folder.Folder, A) (tool.Output, error)) runFunc {
	return withArguments(func(ctx context.Context, u use, arguments A) (tool.Output, error) {
		opened, err := u.open(ctx, u.resource, false)
		if err != nil {
			return tool.Output{}, err
		}
		defer opened.Close()
		ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("it timed out after a minute; ask for a smaller part"))
		defer cancel()
		return run(ctx, u, opened, arguments)
	})
}

// open opens the run's checkout of a repository, or else the folder that the dispatcher saw.
func (u use) open(ctx context.Context, name string, toChange bool) (*folder.Folder, error) {
	if u.isRepository(name) {
		checkout, err := u.Checkouts.Open(ctx, name, toChange)
		if err != nil {
			return nil, err
		}
		return folder.OpenCheckout(u.Toolbox, name, checkout, path.Join(sandbox.Work, name))
	}
	opened, err := folder.Open(u.Toolbox, name)
	if err != nil {
		return nil, err
	}
	resource := u.Toolbox.Resources[name]
	if err := landmark.Check(ctx, resource); err != nil {
		_ = opened.Close()
		return nil, &tool.MissingError{Message: fmt.Sprintf(
			"the folder %s of the resource %s on this worker %v; put its files there, or correct its path in tools.yaml", resource.Path, name, err)}
	}
	return opened, nil
}

func (u use) isWritable(resource string) bool { return u.Toolbox.Resources[resource].Writable }

func (u use) isRepository(resource string) bool { return u.Toolbox.Resources[resource].Git != nil }

// effectOfChanges is that of a tool whose changes add up if it is run twice. A change to a checkout is saved in one
// transaction with the tool's answer, so running the tool again after a crash starts from the same files.
func (u use) effectOfChanges() protocol.Effect {
	switch i := slices.IndexFunc(u.resources, u.isWritable); {
	case i < 0:
		return protocol.EffectRead
	case u.isRepository(u.resources[i]):
		return protocol.EffectIdempotent
	}
	return protocol.EffectWrite
}

// defaultResource is repo if the tool may use it, or else the first usable one that the step lists.
func (u use) defaultResource() string {
	for _, name := range append([]string{config.DefaultResource}, u.Grant.Resources...) {
		if slices.Contains(u.resources, name) {
			return name
		}
	}
	return ""
}

// describeFolders tells a model which folders it has.
func (u use) describeFolders() string {
	if len(u.resources) == 0 {
		return ""
	}
	var notes []string
	for _, name := range u.resources {
		access := "read-only"
		if u.isWritable(name) {
			access = "writable"
		}
		if name == u.defaultResource() {
			access += ", the default"
		}
		notes = append(notes, name+" ("+access+")")
	}
	return " Folders: " + strings.Join(notes, ", ") + "."
}

// structured makes a tool's answer of a value. It does not escape <, > and &, since models read source code in answers.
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
