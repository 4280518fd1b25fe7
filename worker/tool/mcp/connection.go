package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
	"agentfleet/worker/tool/program"
)

const (
	// leastStartTime allows for a launcher that downloads its server first.
	leastStartTime = time.Minute
	// mostMessageBytes is above the limit of an output, which a result often holds twice.
	mostMessageBytes = 3 * protocol.MaxOutputBytes
	mostTools        = 2000
)

// link is what carries a session: a child's pipes, or HTTP.
type link interface {
	sdk.Transport
	// hangUp closes the session, which is nil if none was made, and all that is under it.
	hangUp(session *sdk.ClientSession)
	// said is the end of the server's log, where there is one.
	said() string
}

// connection is one session with a server.
type connection struct {
	key, name string
	life      context.Context
	end       context.CancelFunc

	// These are set before ready is closed.
	ready     chan struct{}
	err       error
	variables program.Variables
	link      link
	session   *sdk.ClientSession
	tools     atomic.Pointer[[]*sdk.Tool]

	// The pool's lock guards these.
	users     int
	idleTimer *time.Timer
}

// open fails with a *tool.MissingError: nothing was run, and every ticket would meet the same.
func (c *connection) open(server protocol.MCPServer, getenv func(string) string) (err error) {
	owner := "the MCP server " + c.name
	if c.variables, err = program.ReadVariables(owner, server.Endpoint.Env, getenv); err != nil {
		return err
	}
	if server.Endpoint.URL != "" {
		c.link = newHTTPLink(server.Endpoint, c.variables)
	} else if c.link, err = startStdioLink(owner, server.Endpoint.Program, c.variables); err != nil {
		return err
	}
	limit := max(server.Timeout, leastStartTime)
	ctx, cancel := context.WithTimeout(c.life, limit)
	defer cancel()
	// A server gets no roots, sampling or questions to the user. A call is never made again on its request either.
	client := sdk.NewClient(&sdk.Implementation{Name: "agentfleet", Version: "1"}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{}, MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
	})
	if c.session, err = client.Connect(ctx, c.link, nil); err == nil {
		err = c.listTools(ctx)
	}
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it did not answer within %s", limit)
	}
	c.link.hangUp(c.session)
	return c.unreachable(err)
}

func (c *connection) unreachable(cause error) error {
	return &tool.MissingError{Message: fmt.Sprintf("this worker cannot reach the MCP server %s%s", c.name, c.explain(cause))}
}

// explain ends a message with a cause. It flattens the cause, whose text may hold a secret.
func (c *connection) explain(cause error) string {
	text := c.variables.LastWords(cause.Error())
	if log := c.variables.LastWords(c.link.said()); log != "" {
		text += "; its log ends" + log
	}
	return text
}

func (c *connection) listTools(ctx context.Context) error {
	var tools []*sdk.Tool
	for listed, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		if tools = append(tools, listed); len(tools) > mostTools {
			return fmt.Errorf("it lists more than %d tools", mostTools)
		}
	}
	c.tools.Store(&tools)
	return nil
}

// delivery is what a link knows of one call, and so whether the server can have acted on it.
type delivery struct {
	// sent is set once the server may have the call, and is cleared if it shows that it did not take it up.
	sent atomic.Bool
	// status is that of the HTTP response, and -1 while there is none. Over stdio it stays zero.
	status atomic.Int64
}

type deliveryKey struct{}

// deliveryOf gives a record that nobody reads for a message that is not a tool's call.
func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return &delivery{}
}
