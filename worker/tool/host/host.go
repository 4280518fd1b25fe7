// Package host gives a worker the real tools: the built-ins, and the commands, MCP servers and tool
// pipelines of a run's toolbox.
package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/language/schema"
	"agentfleet/worker/tool"
	"agentfleet/worker/tool/builtin"
	"agentfleet/worker/tool/mcp"
	"agentfleet/worker/tool/pipeline"
	"agentfleet/worker/tool/program"
)

const defaultIdleTime = 5 * time.Minute

// Config is what a host takes from its worker.
type Config struct {
	// Getenv reads the variables that tools are given; nil means the process's own.
	Getenv func(string) string
	// Log may be nil.
	Log *slog.Logger
	// IdleTime is how long an unused MCP server is kept; zero means five minutes.
	IdleTime time.Duration
}

// Host implements tool.Finder.
type Host struct {
	getenv  func(string) string
	servers *mcp.Pool
}

// New returns a host. Close it when the worker has stopped.
func New(c Config) *Host {
	if c.Getenv == nil {
		c.Getenv = os.Getenv
	}
	log := cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	return &Host{getenv: c.Getenv, servers: mcp.NewPool(c.Getenv, log, cmp.Or(c.IdleTime, defaultIdleTime))}
}

// Close stops what the host has started.
func (h *Host) Close() error {
	h.servers.Close()
	return nil
}

// List implements tool.Finder. In a run on plain input it leaves out the built-ins that need a ticket.
func (h *Host) List(ctx context.Context, scope tool.Scope) (tools []tool.Tool, err error) {
	for _, name := range scope.Grant.Tools {
		if scope.Ticket == nil && needsTicket(name) {
			continue
		}
		found, err := h.matching(ctx, scope, name)
		if err != nil {
			return nil, err
		}
		tools = append(tools, found...)
	}
	slices.SortFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tools, func(a, b tool.Tool) bool { return a.Name == b.Name }), nil
}

func needsTicket(name string) bool {
	return slices.ContainsFunc(config.BuiltinTools(), func(each config.BuiltinTool) bool { return each.Name == name && each.NeedsTicket })
}

// Find implements tool.Finder.
func (h *Host) Find(ctx context.Context, scope tool.Scope, name string) (tool.Tool, error) {
	found, err := h.matching(ctx, scope, name)
	if err != nil {
		return tool.Tool{}, err
	}
	if i := slices.IndexFunc(found, func(each tool.Tool) bool { return each.Name == name }); i >= 0 {
		return found[i], nil
	}
	return tool.Tool{}, fmt.Errorf("there is no tool %q", name)
}

// matching takes a tool's name, or a pattern over an MCP server's tools.
func (h *Host) matching(ctx context.Context, scope tool.Scope, name string) ([]tool.Tool, error) {
	tools, err := h.unchecked(ctx, scope, name)
	for i, each := range tools {
		tools[i].Check = func(arguments json.RawMessage) error { return check(each.Parameters, arguments) }
	}
	return tools, err
}

func check(parameters, arguments json.RawMessage) error {
	if string(parameters) == tool.AnyObject && bytes.HasPrefix(arguments, []byte("{")) {
		return nil
	}
	// Only an MCP server can have a schema that is not usable here, and it checks its arguments itself.
	if usable := schema.Usable(parameters) == nil; !usable {
		return nil
	}
	return schema.Check(parameters, arguments)
}

func (h *Host) unchecked(ctx context.Context, scope tool.Scope, name string) ([]tool.Tool, error) {
	if command, ok := scope.Toolbox.Commands[name]; ok {
		return []tool.Tool{program.Command(name, command, h.getenv)}, nil
	}
	if steps, ok := scope.Toolbox.Pipelines[name]; ok {
		return []tool.Tool{pipeline.Tool(name, steps)}, nil
	}
	serverName, wanted, _ := strings.Cut(name, ".")
	if server, ok := scope.Toolbox.Servers[serverName]; ok {
		return h.servers.Tools(ctx, serverName, server, wanted)
	}
	found, ok, err := builtin.Find(scope, name)
	if err != nil {
		return nil, err
	}
	if !ok {
		// The compiler knew the name, so it is newer than this worker.
		return nil, &tool.MissingError{Message: fmt.Sprintf("this worker has no tool %q; run the same version of agentfleet everywhere", name)}
	}
	return []tool.Tool{found}, nil
}
