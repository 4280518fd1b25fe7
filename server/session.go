package server

import (
	"context"
	"errors"
	"time"

	"agentfleet/server/api"
)

// Need is what a command wants of a fleet.
type Need int

// The needs, from least to most.
const (
	// Definitions reads no state.
	Definitions Need = iota
	// Records reads, watches or cancels. It spends nothing, and creates nothing where there is no state.
	Records
	// Switch changes something that the fleet keeps, so it makes the state if there is none. It spends nothing.
	Switch
	// Posting applies writes to a tracker, which may take minutes. It spends nothing.
	Posting
	// Decision answers a question, and stays until that work is at rest. It may join another command's fleet.
	Decision
	// Work starts or resumes something, and stays until it is at rest.
	Work
	// DetachedWork starts something and leaves.
	DetachedWork
)

// restartGrace is how long a watcher leaves the store to a serve that may be restarting.
const restartGrace = 10 * time.Second

// Session is a command's client, and the fleet in its own process if no other was there to use.
type Session struct {
	api.Client
	options Options
	state   stateDir
	// own is set when the fleet is this process's, and host when it is another's in the workspace.
	own  *fleet
	host owner
}

// Open finds the fleet to use: the server in the settings, else one that runs in the workspace, else
// a new one in this process. The caller closes the session before it prints, so that a pager or a slow
// pipe never holds the workspace.
func Open(ctx context.Context, need Need, options Options) (*Session, error) {
	s := &Session{options: options, state: stateOf(options.Dir)}
	if settings := options.Settings; settings.Server != "" {
		if settings.Token == "" {
			return nil, errors.New("server is set and token is not; set AGENTFLEET_TOKEN to the server's token, " +
				"which it keeps in .agentfleet/token unless it was given one")
		}
		s.Address = api.Address{URL: settings.Server, Token: settings.Token}
		return s, nil
	}
	if err := contend(ctx, s.state, func(waited time.Duration) error { return s.connect(ctx, need, waited) }); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) connect(ctx context.Context, need Need, waited time.Duration) error {
	embedded := s.options.Settings.Embedded()
	host, found := s.state.findOwner(ctx, func(o owner) bool {
		return (embedded || !o.Embedded) && (need != Definitions || o.Role.staysUp())
	})
	switch {
	case found && need >= Work && !host.Role.staysUp():
		return host.inTheWay(waited)
	case found:
		s.host, s.Address, s.Relocate = host, host.Address, s.relocate
		return nil
	case need == Definitions:
		return s.runOwn(ctx, blank)
	case !embedded:
		return errors.New("redis.url and nats.url are for serve, dispatcher and worker, and none runs in this workspace; " +
			"other commands reach a fleet through its API, so set AGENTFLEET_SERVER and AGENTFLEET_TOKEN")
	case need == DetachedWork:
		return errors.New("--detach needs a fleet that outlives the command; start \"agentfleet serve\" in this workspace first")
	case need == Work, need == Decision && s.state.hasStore():
		return s.runOwn(ctx, command)
	case need == Posting:
		return s.runOwn(ctx, poster)
	case need == Switch, s.state.hasStore():
		return s.runOwn(ctx, reader)
	default:
		return s.runOwn(ctx, blank)
	}
}

func (s *Session) runOwn(ctx context.Context, role Role) error {
	own, err := start(ctx, role, s.options)
	if err != nil {
		return err
	}
	s.own, s.Address, s.Relocate = own, own.address, nil
	return nil
}

// relocate follows the work when its host has gone: to the next process that serves the same store, or
// into this one, to read how it ended.
func (s *Session) relocate(ctx context.Context, away time.Duration) (api.Address, error) {
	err := contend(ctx, s.state, func(time.Duration) error {
		if host, found := s.state.findOwner(ctx, func(o owner) bool { return o.Embedded == s.host.Embedded }); found {
			s.host, s.Address = host, host.Address
			return nil
		}
		if !s.host.Embedded || s.host.Role == Serve && away < restartGrace {
			return nil
		}
		return s.runOwn(ctx, reader)
	})
	return s.Address, err
}

// Renew finds the fleet again for a command that has stood idle, since a server may have come or gone.
func (s *Session) Renew(ctx context.Context, need Need) error {
	if s.RunsWork() || s.options.Settings.Server != "" {
		return nil
	}
	if err := s.Close(); err != nil {
		return err
	}
	return contend(ctx, s.state, func(waited time.Duration) error { return s.connect(ctx, need, waited) })
}

// RunsWork reports whether the work stops when this process does.
func (s *Session) RunsWork() bool { return s.own != nil && s.own.role == command }

// Pause pauses the work of a session that RunsWork. Calls in flight go on until Drain.
func (s *Session) Pause(ctx context.Context) error { return s.own.dispatcher.Interrupt(ctx) }

// Drain returns once the calls in flight have finished and are saved.
func (s *Session) Drain() error { return s.own.drain() }

// Close stops the session's own fleet, if it has one. Whatever still runs there is paused first.
func (s *Session) Close() error {
	if s.own == nil {
		return nil
	}
	var paused error
	if s.RunsWork() {
		// Should this fail, the next command pauses the work when it opens the store.
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		paused = s.Pause(ctx)
	}
	own := s.own
	s.own = nil
	return errors.Join(paused, own.close())
}
