// Package finder gives a worker the real tools: the built-ins, and the commands, MCP servers and tool
// pipelines of a run's toolbox.
package finder

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/language/schema"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin"
	"agentfleet/internal/tool/program"
	"agentfleet/worker/tool/mcp"
	"agentfleet/worker/tool/pipeline"
)

const defaultIdleTime = 5 * time.Minute

// Config is what a finder takes from its worker.
type Config struct {
	// Getenv reads the variables that tools are given.
	Getenv func(string) string
	// Log may be nil.
	Log *slog.Logger
	// IdleTime is how long an unused MCP server is kept; zero means five minutes.
	IdleTime time.Duration
}

// Finder implements tool.Finder.
type Finder struct {
	getenv  func(string) string
	servers *mcp.Pool
}

// New returns a finder. Close it when the worker has stopped.
func New(c Config) *Finder {
	log := cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return &Finder{getenv: c.Getenv, servers: mcp.NewPool(c.Getenv, log, cmp.Or(c.IdleTime, defaultIdleTime))}
}

// Close stops the MCP servers that the finder has started.
func (f *Finder) Close() error {
	f.servers.Close()
	return nil
}

// List implements tool.Finder. In a run on plain input it leaves out the built-ins that need a ticket.
func (f *Finder) List(ctx context.Context, scope tool.Scope) (tools []tool.Tool, err error) {
	for _, name := range scope.Grant.Tools {
		if definition, _ := builtin.Named(name); definition.Needs.Ticket && scope.Ticket == nil {
			continue
		}
		found, err := f.matching(ctx, scope, name)
		if err != nil {
			return nil, err
		}
		tools = append(tools, found...)
	}
	slices.SortFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tools, func(a, b tool.Tool) bool { return a.Name == b.Name }), nil
}

// Find implements tool.Finder.
func (f *Finder) Find(ctx context.Context, scope tool.Scope, name string) (tool.Tool, error) {
	found, err := f.matching(ctx, scope, name)
	if err != nil {
		return tool.Tool{}, err
	}
	if i := slices.IndexFunc(found, func(each tool.Tool) bool { return each.Name == name }); i >= 0 {
		return found[i], nil
	}
	return tool.Tool{}, fmt.Errorf("there is no tool %q", name)
}

// matching takes a tool's name, or a pattern over an MCP server's tools.
func (f *Finder) matching(ctx context.Context, scope tool.Scope, name string) (tools []tool.Tool, err error) {
	serverName, wanted, _ := strings.Cut(name, ".")
	if command, ok := scope.Toolbox.Commands[name]; ok {
		tools = []tool.Tool{program.Command(name, command, f.getenv)}
	} else if steps, ok := scope.Toolbox.Pipelines[name]; ok {
		tools = []tool.Tool{pipeline.Tool(name, steps)}
	} else if server, ok := scope.Toolbox.Servers[serverName]; ok {
		if scope.Relist {
			err = f.servers.Relist(ctx, serverName, server)
		}
		if err == nil {
			tools, err = f.servers.Tools(ctx, serverName, server, wanted)
		}
	} else if definition, ok := builtin.Named(name); ok {
		tools = make([]tool.Tool, 1)
		tools[0], err = definition.Bind(scope)
	} else {
		// The compiler knew the name, so the dispatcher runs a newer version than this worker.
		err = &tool.MissingError{Message: fmt.Sprintf("this worker has no tool %q; run the same version of agentfleet everywhere", name)}
	}
	for i, each := range tools {
		tools[i].Check = func(arguments json.RawMessage) error { return check(each.Parameters, arguments) }
	}
	return tools, err
}

func check(parameters, arguments json.RawMessage) error {
	// Only an MCP server can have a schema that is not usable here, and the server checks its arguments itself.
	if usable := schema.Usable(parameters) == nil; !usable {
		return nil
	}
	return schema.Check(parameters, arguments)
}
