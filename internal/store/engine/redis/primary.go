package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"agentfleet/internal/store/engine"
)

const sentinelPoll = 250 * time.Millisecond

var errNoSentinelYet = errors.New("no Sentinel has answered")

// primary knows which server takes writes.
//
// It polls every Sentinel and trusts the one with the newest configuration. go-redis's failover client listens to one
// only, and so misses a failover when that Sentinel is lost along with the primary.
type primary struct {
	target target
	log    *slog.Logger
	// admitted is set once Open has succeeded. Until then nothing is logged, because Open returns the error.
	admitted, down atomic.Bool
	// unfit and fsync hold the results of the latest check of the server's settings.
	unfit atomic.Bool
	fsync atomic.Pointer[string]

	mu      sync.Mutex
	address string
	epoch   int64
	// A term is the period in which address is the primary. Ending a term closes the links that were made in it.
	newTerm func() (context.Context, context.CancelFunc)
	term    context.Context
	endTerm context.CancelFunc
	// views has the latest answer of each Sentinel.
	views []view
}

// view is one Sentinel's answer.
type view struct {
	address string
	epoch   int64
	err     error
}

func newPrimary(life context.Context, target target, log *slog.Logger) *primary {
	p := &primary{target: target, log: log, address: target.address, views: make([]view, len(target.sentinels))}
	p.newTerm = func() (context.Context, context.CancelFunc) { return context.WithCancel(life) }
	p.term, p.endTerm = p.newTerm()
	return p
}

// connect returns a link that closes by itself when another server becomes the primary.
func (p *primary) connect() (*link, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.address != "" {
		return newLink(p.term, p.address, p.target.login, p.target.database, p.target.tls), nil
	}
	err := errNoSentinelYet
	for _, view := range p.views {
		if _, answered := errors.AsType[goredis.Error](err); view.err != nil && !answered {
			err = view.err
		}
	}
	return nil, err
}

// follow tracks the Sentinels, if there are any, until ctx ends.
func (p *primary) follow(ctx context.Context) {
	var polls sync.WaitGroup
	for i, address := range p.target.sentinels {
		polls.Go(func() {
			for ctx.Err() == nil {
				sentinel := newLink(ctx, address, p.target.sentinelLogin, 0, p.target.tls)
				for answering := true; answering && ctx.Err() == nil; {
					view := p.ask(ctx, sentinel)
					p.learn(i, view)
					answering = view.err == nil
					pause(ctx, sentinelPoll)
				}
				sentinel.close()
			}
		})
	}
	polls.Wait()
}

// ask reads the epoch first, so that the address is at least as new. The first reply has an address too, but that
// stays the old address until every replica has been reconfigured.
func (p *primary) ask(ctx context.Context, sentinel *link) view {
	state := goredis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", p.target.name)
	if err := sentinel.Process(ctx, state); err != nil {
		return view{err: err}
	}
	hostPort, err := sentinel.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", p.target.name).StringSlice()
	if err != nil {
		return view{err: err}
	}
	epoch, err := strconv.ParseInt(state.Val()["config-epoch"], 10, 64)
	if err != nil || len(hostPort) != 2 {
		return view{err: errors.New("the reply is not a Sentinel's")}
	}
	return view{address: net.JoinHostPort(hostPort[0], hostPort[1]), epoch: epoch}
}

func (p *primary) learn(sentinel int, latest view) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.views[sentinel] = latest
	best, answers := view{epoch: -1}, 0
	for _, v := range p.views {
		if v.address == "" {
			continue
		}
		answers++
		if v.epoch > best.epoch || v.epoch == best.epoch && v.address == p.address {
			best = v
		}
	}
	// An older configuration comes from a Sentinel that lags, unless most Sentinels have it: then they were set up again.
	if best.epoch < p.epoch && answers <= len(p.views)/2 {
		return
	}
	p.epoch = best.epoch
	if best.address == p.address {
		return
	}
	if p.admitted.Load() {
		p.log.Warn("Redis has a new primary", "address", best.address, "was", p.address)
	}
	p.endTerm()
	p.address = best.address
	p.term, p.endTerm = p.newTerm()
}

// endorsed reports whether most Sentinels, if there are any, name the server that this process takes for the primary.
func (p *primary) endorsed() bool {
	// Open goes on as soon as the first Sentinel has answered.
	if len(p.target.sentinels) == 0 || !p.admitted.Load() {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	agreeing := 0
	for _, v := range p.views {
		if v.address == p.address {
			agreeing++
		}
	}
	return agreeing > len(p.views)/2
}

// report logs the start and the end of an outage, once each.
func (p *primary) report(err error) {
	switch {
	case !p.admitted.Load() || p.down.Swap(err != nil) == (err != nil):
	case err != nil:
		p.log.Warn("lost the connection to Redis", "server", p.target.String(), "error", err)
	default:
		p.log.Info("Redis is back", "server", p.target.String())
	}
}

// failure classifies an error. Redis gives its temporary states (LOADING, OOM, MISCONF, READONLY and so on) their own
// codes, and uses a plain ERR for a bad request.
func (p *primary) failure(err error) error {
	refused, fromServer := errors.AsType[goredis.Error](err)
	if fromServer && strings.Contains(refused.Error(), "OOM command not allowed") {
		return p.unavailable(fmt.Errorf("%w; raise Redis's maxmemory or delete batches, and accepted work goes on", engine.ErrNoRoom))
	}
	if fromServer && strings.HasPrefix(refused.Error(), "ERR ") && !goredis.IsMaxClientsError(err) {
		return fmt.Errorf("%s: %w", p.target, err)
	}
	return p.unavailable(err)
}

func (p *primary) unavailable(err error) error {
	return fmt.Errorf("%w: %s: %w", engine.ErrUnavailable, p.target, err)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}
