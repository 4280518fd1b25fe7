// Package mcp gives a worker the tools of MCP servers, over stdio and streamable HTTP. A tool's effect
// comes from tools.yaml, and never from the server's own hints.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"

	"agentfleet/protocol"
)

var errClosed = errors.New("the worker is stopping")

// Pool holds one connection for each endpoint, shared by all of a worker's steps.
type Pool struct {
	getenv func(string) string
	log    *slog.Logger
	idle   time.Duration

	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	current map[string]*connection
}

// NewPool returns a pool that closes a connection once nothing has used it for the idle time.
func NewPool(getenv func(string) string, log *slog.Logger, idle time.Duration) *Pool {
	lifetime, end := context.WithCancel(context.Background())
	return &Pool{getenv: getenv, log: log, idle: idle, lifetime: lifetime, end: end, current: map[string]*connection{}}
}

// Close ends every connection, and returns when the servers that it started have stopped.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.running.Wait()
}

// acquire gives a connection that is ready. The caller releases it.
func (p *Pool) acquire(ctx context.Context, name string, server protocol.MCPServer) (*connection, error) {
	key, err := json.Marshal(server.Endpoint)
	if err != nil {
		return nil, err
	}
	c, err := p.addUser(string(key), name, server)
	if err != nil {
		return nil, err
	}
	select {
	case <-c.ready:
		err = c.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.release(c)
		return nil, err
	}
	return c, nil
}

func (p *Pool) addUser(key, name string, server protocol.MCPServer) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lifetime.Err() != nil {
		return nil, errClosed
	}
	c := p.current[key]
	if c == nil {
		c = &connection{key: key, name: name, ready: make(chan struct{})}
		c.lifetime, c.end = context.WithCancel(p.lifetime)
		c.idleTimer = time.AfterFunc(p.idle, func() { p.expire(c) })
		p.current[key] = c
		p.running.Go(func() { p.maintain(c, server) })
	}
	c.users++
	c.idleTimer.Stop()
	return c, nil
}

// maintain opens and closes a connection. It has its own goroutine, since several callers may wait for one connection to open.
func (p *Pool) maintain(c *connection, server protocol.MCPServer) {
	if c.err = c.open(server, p.getenv); c.err != nil {
		p.retire(c)
		close(c.ready)
		return
	}
	close(c.ready)
	p.running.Go(func() {
		if _ = c.session.Wait(); c.lifetime.Err() == nil {
			p.log.Debug("an MCP server has gone, and is reached afresh on its next use", "server", c.name)
		}
		p.retire(c)
	})
	<-c.lifetime.Done()
	c.link.disconnect(c.session)
}

func (p *Pool) release(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch c.users--; {
	case c.users > 0:
	case p.current[c.key] == c:
		c.idleTimer.Reset(p.idle)
	default:
		c.end()
	}
}

// retire gives later calls a new connection, and lets those in flight finish on this one.
func (p *Pool) retire(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(c)
}

func (p *Pool) expire(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users == 0 {
		p.remove(c)
	}
}

func (p *Pool) remove(c *connection) {
	if p.current[c.key] == c {
		delete(p.current, c.key)
	}
	if c.users == 0 {
		c.idleTimer.Stop()
		c.end()
	}
}
