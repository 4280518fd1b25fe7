package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/config/suggest"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// Tools gives the wanted tool, or those that match a pattern such as read_*, sorted by name. The caller sets Check.
func (p *Pool) Tools(ctx context.Context, name string, server protocol.MCPServer, wanted string) ([]tool.Tool, error) {
	c, err := p.acquire(ctx, name, server)
	if err != nil {
		return nil, err
	}
	defer p.release(c)
	listed, err := choose(*c.tools.Load(), name, server, wanted)
	if err != nil {
		// The server may have gained the tool since it last listed its tools.
		bounded, cancel := context.WithTimeout(ctx, server.Timeout)
		defer cancel()
		if c.listTools(bounded) != nil {
			p.retire(c)
		}
		if listed, err = choose(*c.tools.Load(), name, server, wanted); err != nil {
			return nil, &tool.MissingError{Message: c.variables.Redact(err.Error())}
		}
	}
	tools := make([]tool.Tool, len(listed))
	for i, each := range listed {
		parameters, err := json.Marshal(each.InputSchema)
		if err != nil || parameters[0] != '{' {
			parameters = []byte(tool.AnyObject)
		}
		remote := remoteTool{pool: p, serverName: name, server: server, name: each.Name, policy: cmp.Or(server.Tools[each.Name], server.ToolPolicy)}
		tools[i] = tool.Tool{
			Name: name + "." + each.Name, Description: c.variables.Redact(cmp.Or(each.Description, each.Title)),
			Parameters: json.RawMessage(c.variables.Redact(string(parameters))),
			Effect:     remote.policy.Effect, Approval: remote.policy.Approval, Resource: "mcp", Outside: true, Run: remote.run,
		}
	}
	return tools, nil
}

// Relist asks a server for its tools again. A connection that fails to answer is retired, so that Tools makes a new one.
func (p *Pool) Relist(ctx context.Context, name string, server protocol.MCPServer) error {
	c, err := p.acquire(ctx, name, server)
	if err != nil {
		return err
	}
	defer p.release(c)
	// A server that is only slow keeps its connection, and with it the state that other steps share.
	if c.listTools(ctx) != nil && ctx.Err() == nil {
		p.retire(c)
	}
	return context.Cause(ctx)
}

func choose(listed []*sdk.Tool, name string, server protocol.MCPServer, wanted string) (chosen []*sdk.Tool, err error) {
	byName := map[string]*sdk.Tool{}
	for _, each := range listed {
		byName[each.Name] = each
	}
	names := slices.Sorted(maps.Keys(byName))
	// Settings for an unknown tool are refused, since an approval under a misspelled name would guard nothing.
	for _, configured := range slices.Sorted(maps.Keys(server.Tools)) {
		if byName[configured] == nil {
			return nil, fmt.Errorf("tools.yaml has settings for %q, but the MCP server %s has no such tool%s",
				configured, name, suggest.Hint(configured, names))
		}
	}
	prefix, isPattern := strings.CutSuffix(wanted, "*")
	for _, each := range names {
		if each == wanted || isPattern && strings.HasPrefix(each, prefix) {
			chosen = append(chosen, byName[each])
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("the MCP server %s has no tool %q%s", name, wanted, suggest.Hint(wanted, names))
	}
	return chosen, nil
}
