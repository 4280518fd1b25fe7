package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/contain"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// remoteTool is one tool of a server. It is tied to no connection, so it outlives a restart.
type remoteTool struct {
	pool       *Pool
	serverName string
	server     protocol.MCPServer
	name       string
	policy     protocol.ToolPolicy
}

func (t remoteTool) run(ctx context.Context, call tool.Call) (tool.Output, error) {
	output, unsent, err := t.try(ctx, call)
	if unsent {
		output, _, err = t.try(ctx, call)
	}
	return output, err
}

// try reports unsent when the server cannot have acted on the call, so that another connection may take it.
func (t remoteTool) try(ctx context.Context, call tool.Call) (output tool.Output, unsent bool, err error) {
	c, err := t.pool.acquire(ctx, t.serverName, t.server)
	if err != nil {
		return tool.Output{}, false, err
	}
	defer t.pool.release(c)
	var d delivery
	bounded, cancel := context.WithTimeout(context.WithValue(ctx, deliveryKey{}, &d), t.policy.Timeout)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()

	result, err := c.call(bounded, &sdk.CallToolParams{Name: t.name, Arguments: call.Arguments})
	status := int(d.status.Load())
	switch {
	case err == nil:
		output, err = readResult(result, c.variables, call.ByModel)
		return output, false, err
	case ctx.Err() != nil || c.lifetime.Err() != nil:
		return tool.Output{}, false, fmt.Errorf("%w, as its step was stopped", tool.ErrCutOff)
	case bounded.Err() != nil:
		// The server may be stuck, and would then hold up every later call too.
		t.pool.retire(c)
		return tool.Output{}, false, fmt.Errorf("%w after its timeout of %s", tool.ErrCutOff, t.policy.Timeout)
	case !d.sent.Load():
		t.pool.retire(c)
		// A server's objection to this one call fails the call, and must not pause every ticket.
		if status >= http.StatusBadRequest && status != http.StatusUnauthorized {
			return tool.Output{}, true, c.refused(err)
		}
		return tool.Output{}, true, c.unreachable(err)
	case isRefusal(err, status):
		return tool.Output{}, false, c.refused(err)
	}
	t.pool.retire(c)
	return tool.Output{}, false, fmt.Errorf("%w, as the server gave no answer%s", tool.ErrCutOff, c.explain(err))
}

func (c *connection) refused(cause error) error {
	return fmt.Errorf("the server refused the call%s", c.variables.ErrorSuffix(cause.Error()))
}

// isRefusal distinguishes the server's own error from a failure of the transport. The SDK may give both the same type.
func isRefusal(err error, status int) bool {
	if status < 0 || status >= http.StatusInternalServerError || status == http.StatusRequestTimeout {
		return false
	}
	_, isProtocolError := errors.AsType[*jsonrpc.Error](err)
	return isProtocolError || status >= http.StatusBadRequest
}

// call returns when ctx ends even if the SDK does not, as when it writes to a server that has stopped reading.
// The write then ends with the connection.
func (c *connection) call(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	var result *sdk.CallToolResult
	answered := make(chan error, 1)
	go func() {
		answered <- contain.Run(func() (err error) {
			result, err = c.session.CallTool(ctx, params)
			return err
		})
	}()
	select {
	case err := <-answered:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
