package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/program"
	"agentfleet/protocol"
)

const (
	// leastStartTime allows for a launcher that downloads its server first.
	leastStartTime = time.Minute
	// mostMessageBytes is well above the limit of an output, since a result often has it both as text and as structured content.
	mostMessageBytes = 3 * protocol.MaxOutputBytes
	mostTools        = 2000
)

// link is a session's transport: a child process's pipes, or HTTP.
type link interface {
	sdk.Transport
	// disconnect closes the session, which is nil if none was made, and the transport.
	disconnect(session *sdk.ClientSession)
	// logTail is the end of the server's log, where there is one.
	logTail() string
}

// connection is one session with a server.
type connection struct {
	key, name string
	lifetime  context.Context
	end       context.CancelFunc

	// The following fields are set before ready is closed.
	ready     chan struct{}
	err       error
	variables program.Variables
	link      link
	session   *sdk.ClientSession
	tools     atomic.Pointer[[]*sdk.Tool]

	// The pool's lock guards the following fields.
	users     int
	idleTimer *time.Timer
}

// open fails with a *tool.MissingError: no tool was run, and every ticket would fail in the same way.
func (c *connection) open(server protocol.MCPServer, getenv func(string) string) (err error) {
	subject := "the MCP server " + c.name
	if c.variables, err = program.ReadVariables(subject, server.Endpoint.Env, getenv); err != nil {
		return err
	}
	if server.Endpoint.URL != "" {
		c.link = newHTTPLink(server.Endpoint, c.variables)
	} else if c.link, err = startStdioLink(subject, server.Endpoint.Program, c.variables); err != nil {
		return err
	}
	limit := max(server.Timeout, leastStartTime)
	ctx, cancel := context.WithTimeout(c.lifetime, limit)
	defer cancel()
	// A server gets no roots, sampling or questions to the user. Nor can a server have a call sent again.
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
	c.link.disconnect(c.session)
	return c.unreachable(err)
}

func (c *connection) unreachable(cause error) error {
	return &tool.MissingError{Message: fmt.Sprintf("this worker cannot reach the MCP server %s%s", c.name, c.explain(cause))}
}

// explain gives a cause and the server's log as redacted text. The cause is never wrapped, since it may hold a secret.
func (c *connection) explain(cause error) string {
	text := c.variables.ErrorSuffix(cause.Error())
	if log := c.variables.ErrorSuffix(c.link.logTail()); log != "" {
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
	// sent is set once the server may have the call, and is cleared if the server rejects the call unread.
	sent atomic.Bool
	// status is the HTTP response's status, and -1 until there is a response. Over stdio it stays zero.
	status atomic.Int64
}

type deliveryKey struct{}

// deliveryOf gives a tool call's delivery. Any other message gets a new one, which nobody reads.
func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return &delivery{}
}
