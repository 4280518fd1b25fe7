package redis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

const (
	// batchOperations ends a pipeline, so that large transactions do not keep Redis from other clients.
	batchOperations = 5000
	// waitingCalls is the size of the channel, so that callers can add calls during a round trip without blocking.
	waitingCalls = 1024
	// replicaWait must stay below silenceLimit.
	replicaWait = time.Second
)

// errCutOff stops a process whose primary may have been replaced on the other side of a partition. Both sides would
// otherwise run the same steps, and spend the same money.
var errCutOff = errors.New("it has lost its replicas, and most Sentinels do not answer that it is still the primary")

// liveReplica matches a replica in INFO that has been heard from lately. Replicas report once a second.
var liveReplica = regexp.MustCompile(`state=online,offset=\d+,lag=[0-2]\b`)

// call is one caller's read or transaction on its way through a pipe.
type call struct {
	queries []engine.Query
	// txn is nil for a read.
	txn   *engine.Txn
	needs check.Needs

	// reply is what the script would have answered to this call alone.
	reply reply
	err   error
	done  chan struct{}
}

// operations measures the work that a call gives Redis.
func (c *call) operations() int {
	if c.txn == nil {
		return len(c.queries)
	}
	return len(c.txn.Guards) + len(c.txn.Writes)
}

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

func newPipe(life context.Context, primary *primary, waits bool) *pipe {
	return &pipe{primary: primary, waits: waits, calls: make(chan *call, waitingCalls), stopped: life.Done()}
}

func (p *pipe) do(ctx context.Context, c *call) (reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.done = make(chan struct{})
	select {
	case p.calls <- c:
	case <-p.stopped:
		return nil, errClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case <-c.done:
	case <-p.stopped:
		return nil, errClosed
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
	for operations := first.operations(); operations < batchOperations; {
		select {
		case c := <-p.calls:
			batch = append(batch, c)
			operations += c.operations()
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
		err = p.primary.readmit(ctx, p.link)
	}
	for bundles := bundleUp(batch); len(bundles) > 0 && err == nil; {
		bundles, err = p.exchange(ctx, bundles)
	}
	if err != nil {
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

// exchange is one round trip, and returns what has to be sent next. An error means that the connection is
// of no more use.
func (p *pipe) exchange(ctx context.Context, bundles []*bundle) (again []*bundle, err error) {
	pipeline := p.link.Pipeline()
	runs := make([]*goredis.Cmd, len(bundles))
	for i, b := range bundles {
		run := script.EvalSha
		if !p.link.hasScript {
			run, p.link.hasScript = script.Eval, true
		}
		keys, args := b.program()
		runs[i] = run(ctx, pipeline, keys, args...)
	}
	var wait *goredis.Cmd
	var replication *goredis.StringCmd
	// WAIT would sit out its whole timeout where there is no replica.
	if p.waits && p.link.hasReplicas {
		wait = pipeline.Do(ctx, "WAIT", 1, replicaWait.Milliseconds())
	}
	endorsed := p.primary.endorsed()
	if p.waits || !endorsed {
		replication = pipeline.Info(ctx, "replication")
	}
	commands, _ := pipeline.Exec(ctx) // each command keeps its own error
	if i := slices.IndexFunc(commands, breaksLink); i >= 0 {
		return nil, commands[i].Err()
	}
	if !endorsed && !liveReplica.MatchString(replication.Val()) {
		return nil, errCutOff
	}
	for i, b := range bundles {
		reply, err := runs[i].Slice()
		if err != nil {
			err = p.primary.failure(err)
		}
		again = append(again, b.deliver(reply, err)...)
	}
	if !p.waits {
		return again, nil
	}
	if err := replication.Err(); err != nil {
		return nil, err
	}
	p.link.hasReplicas = strings.Contains(replication.Val(), "state=online")
	if wait == nil && p.link.hasReplicas {
		return bundles, nil
	}
	if wait == nil {
		return again, nil
	}
	copies, err := wait.Int()
	if err == nil && copies == 0 && p.link.hasReplicas {
		failUnconfirmed(bundles)
	}
	return again, err
}

// failUnconfirmed fails the applied commits among bundles that no replica has.
func failUnconfirmed(bundles []*bundle) {
	for _, b := range bundles {
		for _, c := range b.calls {
			if c.err == nil && len(c.reply) > 0 && c.reply.outcome().Applied {
				c.err = fmt.Errorf("%w: no Redis replica confirmed the change within %s", engine.ErrUnavailable, replicaWait)
			}
		}
	}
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
