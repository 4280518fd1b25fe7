// Package redis is the fleet's engine. A Lua script performs reads and transactions, and concurrent transactions share
// one run of the script.
package redis

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/redis/go-redis/v9/logging"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

// Config says how to reach Redis.
type Config struct {
	// URL is redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or, to ask Sentinels for the primary,
	// redis+sentinel://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...]/NAME[/DB]. Either uses TLS when
	// it starts with rediss.
	URL string
	// CAFile holds the authorities to trust. Empty means the system's.
	CAFile string
	// CertFile and KeyFile are the client's certificate, for a server that asks for one.
	CertFile, KeyFile string
	// Log receives outages and risky server settings. Nil discards them.
	Log *slog.Logger
}

var errClosed = errors.New("the store is closed")

// Engine implements engine.Engine.
type Engine struct {
	primary *primary
	// Waiting for a replica blocks a connection, so replicated commits have their own pipe.
	plain, replicated *pipe

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open connects to Redis and checks that it can keep the store safely. It tries for a few seconds. From then on the
// engine reconnects by itself, and calls fail with engine.ErrUnavailable meanwhile.
func Open(ctx context.Context, config Config) (*Engine, error) {
	target, err := parseTarget(config)
	if err != nil {
		return nil, err
	}
	logging.Disable() // go-redis would print the errors that it also returns
	log := cmp.Or(config.Log, slog.New(slog.DiscardHandler))

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	e := &Engine{primary: newPrimary(life, target, log), stop: stop}
	e.plain, e.replicated = newPipe(life, e.primary, false), newPipe(life, e.primary, true)
	e.running.Go(func() { e.primary.follow(life) })
	e.running.Go(func() { e.plain.run(life) })
	e.running.Go(func() { e.replicated.run(life) })

	if err := e.admit(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Read implements engine.Engine.
func (e *Engine) Read(ctx context.Context, queries ...engine.Query) (engine.Reading, error) {
	for _, query := range queries {
		if _, err := check.Query(query); err != nil {
			return engine.Reading{}, err
		}
	}
	reply, err := e.plain.do(ctx, &call{queries: queries})
	if err != nil {
		return engine.Reading{}, err
	}
	return reply.reading(queries), nil
}

// Commit implements engine.Engine.
func (e *Engine) Commit(ctx context.Context, txn engine.Txn) (engine.Outcome, error) {
	needs, err := check.Txn(txn)
	if err != nil {
		return engine.Outcome{}, err
	}
	pipe := e.plain
	if txn.Replicated {
		pipe = e.replicated
	}
	reply, err := pipe.do(ctx, &call{txn: &txn, needs: needs})
	if err != nil {
		return engine.Outcome{}, err
	}
	return reply.outcome(), nil
}

// Close drops the connections. Calls in progress fail.
func (e *Engine) Close() error {
	e.stop()
	e.running.Wait()
	return nil
}
