// Package local connects a command to the fleet of its workspace, and starts one in the process if there is none.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/server"
	"agentfleet/server/api"
	"agentfleet/server/statedir"
)

// ErrBroken marks the error of an embedded store that is damaged or gone. If Session.Close returns it, it is the cause of
// whatever else went wrong in the session.
var ErrBroken = engine.ErrBroken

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
	// Upkeep copies the embedded store, which may take minutes. It spends nothing, and creates nothing where there is no state.
	Upkeep
	// Decision answers a question or cancels provider batches, and stays until that work is at rest. It may join another command's fleet.
	Decision
	// Work starts or resumes something, and stays until it is at rest.
	Work
	// DetachedWork starts something and leaves.
	DetachedWork
)

const (
	// restartGrace is how long a watcher waits for a serve that may be restarting, before it opens the store itself.
	restartGrace = 10 * time.Second
	pauseTimeout = 5 * time.Second
)

// Session is a command's client, and the fleet in its own process if no other was there to use.
type Session struct {
	api.Client
	options server.Options
	state   statedir.Dir
	// own is set when the fleet runs in this process, and host when it runs in another process of the workspace.
	own  *server.Process
	host statedir.Host
}

// Open finds the fleet to use: the server in the settings, else one that runs in the workspace, else
// a new one in this process. The caller closes the session before it prints, so that a pager or a slow
// pipe never keeps the store locked.
func Open(ctx context.Context, need Need, options server.Options) (*Session, error) {
	s := &Session{options: options, state: statedir.Of(options.Dir)}
	if settings := options.Settings; settings.Server != "" {
		if settings.Token == "" {
			return nil, errors.New("server is set and token is not; set AGENTFLEET_TOKEN to your token, or to the server's, " +
				"which it keeps in .agentfleet/token unless it was given one")
		}
		s.Address = api.Address{URL: settings.Server, Token: settings.Token}
		return s, nil
	}
	if err := retryWhileLocked(ctx, s.state, func(waited time.Duration) error { return s.connect(ctx, need, waited) }); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) connect(ctx context.Context, need Need, waited time.Duration) error {
	embedded := s.options.Settings.Embedded()
	host, found := s.state.FindHost(ctx, func(h statedir.Host) bool {
		return (embedded || !h.Embedded) && (need != Definitions || server.Role(h.Role).StaysUp())
	})
	switch {
	case found && need >= Work && !server.Role(host.Role).StaysUp():
		return lockedBy(host, waited)
	case found:
		s.host, s.Address, s.Relocate = host, s.asUser(host.Address), s.relocate
		return nil
	case need == Definitions:
		return s.runOwn(ctx, server.Blank)
	case !embedded:
		return errors.New("redis.url and nats.url are for serve, dispatcher and worker, and none runs in this workspace; " +
			"other commands reach a fleet through its API, so set AGENTFLEET_SERVER and AGENTFLEET_TOKEN")
	case need == DetachedWork:
		return errors.New("--detach needs a fleet that outlives the command; start \"agentfleet serve\" in this workspace first")
	case need == Work, need == Decision && s.state.HasStore():
		return s.runOwn(ctx, server.Command)
	case need == Posting, need == Upkeep && s.state.HasStore():
		return s.runOwn(ctx, server.Poster)
	case need == Switch, s.state.HasStore():
		return s.runOwn(ctx, server.Reader)
	default:
		return s.runOwn(ctx, server.Blank)
	}
}

// asUser replaces the host's own token, which is an admin's, if the command was given a person's. The work then
// has that person's name and team, as it would through the server setting.
func (s *Session) asUser(address api.Address) api.Address {
	if token := s.options.Settings.Token; protocol.IsPersonal(token) {
		address.Token = token
	}
	return address
}

func (s *Session) runOwn(ctx context.Context, role server.Role) error {
	own, err := server.Start(ctx, role, s.options)
	if err != nil {
		return err
	}
	s.own, s.Address, s.Relocate = own, own.Address(), nil
	// A blank fleet has no tokens to check a person's against, and no work to show.
	if role != server.Blank {
		s.Address = s.asUser(s.Address)
	}
	return nil
}

// relocate finds the work again after its host has exited. It connects to the next process that serves the
// same store, or opens the store in this process to read how the work ended.
func (s *Session) relocate(ctx context.Context, away time.Duration) (api.Address, error) {
	err := retryWhileLocked(ctx, s.state, func(time.Duration) error {
		if host, found := s.state.FindHost(ctx, func(h statedir.Host) bool { return h.Embedded == s.host.Embedded }); found {
			s.host, s.Address = host, s.asUser(host.Address)
			return nil
		}
		if s.host.Embedded && !s.state.HasStore() {
			return fmt.Errorf("%w %s: it was deleted while it was in use, so all work has stopped", ErrBroken, s.state.StoreFile())
		}
		if !s.host.Embedded || server.Role(s.host.Role) == server.Serve && away < restartGrace {
			return nil
		}
		return s.runOwn(ctx, server.Reader)
	})
	return s.Address, err
}

// Reconnect finds the fleet again for a command that has been idle, since a server may have started or stopped.
func (s *Session) Reconnect(ctx context.Context, need Need) error {
	if s.RunsWork() || s.options.Settings.Server != "" {
		return nil
	}
	if err := s.Close(); err != nil {
		return err
	}
	return retryWhileLocked(ctx, s.state, func(waited time.Duration) error { return s.connect(ctx, need, waited) })
}

// RunsWork reports whether the work stops when this process does.
func (s *Session) RunsWork() bool { return s.own != nil && s.own.Role == server.Command }

// Pause pauses the work of a session that RunsWork. Calls in flight go on until Drain.
func (s *Session) Pause(ctx context.Context) error { return s.own.Interrupt(ctx) }

// Drain returns once the calls in flight have finished and are saved.
func (s *Session) Drain() error { return s.own.Drain() }

// Close stops the session's own fleet, if it has one. Whatever still runs there is paused first.
func (s *Session) Close() error {
	if s.own == nil {
		return nil
	}
	var paused error
	if s.RunsWork() {
		// If pausing fails, the next command pauses the work when it opens the store.
		ctx, cancel := context.WithTimeout(context.Background(), pauseTimeout)
		defer cancel()
		paused = s.Pause(ctx)
	}
	own := s.own
	s.own = nil
	closed := own.Close()
	return cmp.Or(own.Broken(), errors.Join(paused, closed))
}
