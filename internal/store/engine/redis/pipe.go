package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"agentfleet/internal/store/engine"
)

const (
	// batchArguments ends a pipeline, so that large transactions do not keep Redis from other clients.
	batchArguments = 20_000
	// replicaWait must stay below silenceLimit.
	replicaWait = time.Second
)

// pipe sends calls over one connection. Those that arrive during one round trip share the next, and
// with it the server's fsync.
type pipe struct {
	primary *primary
	// waits says that commits count only once a replica has them.
	waits   bool
	calls   chan *call
	stopped <-chan struct{}

	// link is nil until a call needs it, and after any failure. It belongs to run.
	link *link
}

type call struct {
	program *program
	reply   reply
	err     error
	done    chan struct{}
}

func newPipe(life context.Context, primary *primary, waits bool) *pipe {
	return &pipe{primary: primary, waits: waits, calls: make(chan *call), stopped: life.Done()}
}

func (p *pipe) do(ctx context.Context, program *program) (reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &call{program: program, done: make(chan struct{})}
	select {
	case p.calls <- c:
	case <-p.stopped:
		return nil, errClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.reply, refusal(c.reply)
}

func (p *pipe) run(life context.Context) {
	defer p.disconnect()
	for {
		select {
		case <-life.Done():
			return
		case first := <-p.calls:
			batch := p.gather(first)
			err := p.send(life, batch)
			if life.Err() == nil {
				p.primary.report(err)
			}
			for _, c := range batch {
				if err != nil {
					c.err = p.primary.unavailable(err)
				}
				close(c.done)
			}
		}
	}
}

func (p *pipe) gather(first *call) []*call {
	batch := []*call{first}
	for arguments := len(first.program.args); arguments < batchArguments; {
		select {
		case c := <-p.calls:
			batch = append(batch, c)
			arguments += len(c.program.args)
		default:
			return batch
		}
	}
	return batch
}

// send gives each call its result, or fails them all. Sending twice is safe, so a connection that
// turns out to have gone stale costs the callers nothing.
func (p *pipe) send(ctx context.Context, batch []*call) error {
	reused := p.link != nil
	err := p.attempt(ctx, batch)
	if err != nil && reused && !errors.Is(err, os.ErrDeadlineExceeded) {
		return p.attempt(ctx, batch)
	}
	return err
}

func (p *pipe) attempt(ctx context.Context, batch []*call) (err error) {
	if p.link == nil {
		if p.link, err = p.primary.connect(); err != nil {
			return err
		}
	}
	if err = p.exchange(ctx, batch); err != nil {
		p.disconnect()
	}
	return err
}

func (p *pipe) disconnect() {
	if p.link != nil {
		p.link.close()
		p.link = nil
	}
}

// exchange is one round trip. An error means that the connection is of no more use.
func (p *pipe) exchange(ctx context.Context, batch []*call) error {
	pipeline := p.link.Pipeline()
	runs := make([]*goredis.Cmd, len(batch))
	for i, c := range batch {
		run := script.EvalSha
		if !p.link.hasScript {
			run, p.link.hasScript = script.Eval, true
		}
		runs[i] = run(ctx, pipeline, c.program.keys, c.program.args...)
	}
	var wait *goredis.Cmd
	var replication *goredis.StringCmd
	if p.waits {
		// WAIT would sit out its whole timeout where there is no replica.
		if p.link.hasReplicas {
			wait = pipeline.Do(ctx, "WAIT", 1, replicaWait.Milliseconds())
		}
		replication = pipeline.Info(ctx, "replication")
	}
	commands, _ := pipeline.Exec(ctx) // each command keeps its own error
	if i := slices.IndexFunc(commands, breaksLink); i >= 0 {
		return commands[i].Err()
	}
	for i, c := range batch {
		if c.reply, c.err = runs[i].Slice(); c.err != nil {
			c.err = p.primary.failure(c.err)
		}
	}
	if !p.waits {
		return nil
	}
	return p.confirm(ctx, batch, wait, replication)
}

// confirm fails the applied commits of a batch that no replica has, if there is a replica to have them.
func (p *pipe) confirm(ctx context.Context, batch []*call, wait *goredis.Cmd, replication *goredis.StringCmd) error {
	if err := replication.Err(); err != nil {
		return err
	}
	p.link.hasReplicas = strings.Contains(replication.Val(), "state=online")
	if wait == nil {
		if p.link.hasReplicas {
			return p.exchange(ctx, batch)
		}
		return nil
	}
	copies, err := wait.Int()
	if err != nil || copies > 0 || !p.link.hasReplicas {
		return err
	}
	for _, c := range batch {
		if c.err == nil && c.reply.outcome().Applied {
			c.err = fmt.Errorf("%w: no Redis replica confirmed the change within %s", engine.ErrUnavailable, replicaWait)
		}
	}
	return nil
}

// breaksLink says whether a command failed in a way that a new connection may not.
func breaksLink(command goredis.Cmder) bool {
	err := command.Err()
	if _, fromServer := errors.AsType[goredis.Error](err); !fromServer {
		return err != nil
	}
	return goredis.IsReadOnlyError(err) || goredis.IsAuthError(err) || goredis.IsMaxClientsError(err) ||
		goredis.HasErrorPrefix(err, "NOSCRIPT") || goredis.HasErrorPrefix(err, "UNBLOCKED")
}
