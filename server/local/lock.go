package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentfleet/internal/store/engine/bolt"
	"agentfleet/server"
	"agentfleet/server/statedir"
)

const (
	// lockPatience outlasts any command that only reads, and a host that is starting or stopping.
	lockPatience = 20 * time.Second
	// leaveGrace gives a host whose work has just ended the time to exit, before the next command is refused.
	leaveGrace = time.Second
	lockPoll   = 20 * time.Millisecond
)

// Start starts a process that stays up, once no other process has the workspace's embedded store open.
func Start(ctx context.Context, role server.Role, options server.Options) (process *server.Process, err error) {
	if role != server.Serve && options.Settings.Embedded() {
		return nil, fmt.Errorf("a %s on its own needs Redis and NATS: set redis.url and nats.url, "+
			"or run \"agentfleet serve\", which has both built in", role)
	}
	state := statedir.Of(options.Dir)
	err = retryWhileLocked(ctx, state, func(waited time.Duration) (err error) {
		if options.Settings.Embedded() {
			if host, found := state.FindHost(ctx, func(h statedir.Host) bool { return h.Embedded }); found {
				return lockedBy(host, waited)
			}
		}
		process, err = server.Start(ctx, role, options)
		return err
	})
	return process, err
}

// lockedBy returns the error for a process that needs the store which a host has open.
func lockedBy(host statedir.Host, waited time.Duration) error {
	switch {
	case waited < leaveGrace:
		return bolt.ErrLocked
	case server.Role(host.Role) == server.Serve:
		return fmt.Errorf("a server already runs this workspace, as process %d at %s", host.PID, host.URL)
	default:
		return fmt.Errorf("another command (process %d) is running work in this workspace, and until it ends others can "+
			"only watch, approve or cancel; to run several things at once, start \"agentfleet serve\" first", host.PID)
	}
}

// retryWhileLocked repeats attempt for as long as the embedded store is locked, and passes it the time waited so far.
func retryWhileLocked(ctx context.Context, state statedir.Dir, attempt func(waited time.Duration) error) error {
	for start := time.Now(); ; {
		if err := attempt(time.Since(start)); !errors.Is(err, bolt.ErrLocked) {
			return err
		}
		if time.Since(start) > lockPatience {
			return fmt.Errorf("another agentfleet process holds %s and does not answer; if it is suspended, let it go on or end it", state)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}
