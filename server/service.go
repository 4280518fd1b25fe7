package server

import (
	"context"
	"fmt"
	"time"

	"agentfleet/internal/store/engine/bolt"
)

// Service is a fleet that stays up.
type Service struct{ fleet *fleet }

// Start brings up Serve, Dispatcher or Worker.
func Start(ctx context.Context, role Role, options Options) (*Service, error) {
	if role != Serve && options.Settings.Embedded() {
		return nil, fmt.Errorf("a %s on its own needs Redis and NATS: set redis.url and nats.url, "+
			"or run \"agentfleet serve\", which has both built in", role)
	}
	state, service := stateOf(options.Dir), &Service{}
	err := contend(ctx, state, func(waited time.Duration) (err error) {
		if options.Settings.Embedded() {
			if holder, held := state.findOwner(ctx, func(o owner) bool { return o.Embedded }); held {
				return holder.inTheWay(waited)
			}
		}
		service.fleet, err = start(ctx, role, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	return service, nil
}

// inTheWay is the error for a process that needs the store which o holds.
func (o owner) inTheWay(waited time.Duration) error {
	switch {
	case waited < leaveGrace:
		return bolt.ErrLocked
	case o.Role == Serve:
		return fmt.Errorf("a server already runs this workspace, as process %d at %s", o.PID, o.URL)
	default:
		return fmt.Errorf("another command (process %d) is running work in this workspace, and until it ends others can "+
			"only watch, approve or cancel; to run several things at once, start \"agentfleet serve\" first", o.PID)
	}
}

// Run serves until ctx ends, then lets calls in flight finish and hands the rest back.
func (s *Service) Run(ctx context.Context) error {
	f := s.fleet
	log := f.Log.With("role", f.role)
	facts := []any{"version", f.Version, "embedded", f.Settings.Embedded()}
	if f.role != Worker {
		facts = append(facts, "url", f.address.URL)
	}
	if f.role.works() {
		facts = append(facts, "slots", f.Settings.WorkerSlots)
	}
	log.Info("ready", facts...)
	select {
	case <-ctx.Done():
		log.Info("stopping once the calls in flight have finished")
	case <-f.failed:
	}
	if err := f.close(); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

// SignInLink gives an address that signs one browser in, once. It is empty unless this is Serve. It is also
// empty if other machines could use it and no person is there to be told, since output is often kept as a log.
func (s *Service) SignInLink(toPerson bool) string {
	f := s.fleet
	if f.role != Serve || !f.private && !toPerson {
		return ""
	}
	return f.address.URL + f.pages.SignInPath()
}
