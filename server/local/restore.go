package local

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentfleet/protocol"
	"agentfleet/server"
	"agentfleet/server/statedir"
)

// Restore is server.Restore for a command. It waits for commands that only read, and refuses while any other runs: calls
// in flight and open leases belong to the store that would be replaced.
func Restore(ctx context.Context, options server.Options, backup string, confirm func() error) (result protocol.Restored, _ error) {
	switch {
	case options.Settings.Server != "":
		return result, errors.New("a store is restored on its own machine: stop the server there, and run this command in its workspace, without the server setting")
	case !options.Settings.Embedded():
		return result, protocol.ErrRedisRestore
	}
	state := statedir.Of(options.Dir)
	err := retryWhileLocked(ctx, state, func(waited time.Duration) (err error) {
		if host, found := state.FindHost(ctx, func(h statedir.Host) bool { return h.Embedded }); found && waited >= leaveGrace {
			name := "another command"
			if server.Role(host.Role) == server.Serve {
				name = `"agentfleet serve"`
			}
			return fmt.Errorf("%s (process %d) is using the store; stop it, and then restore", name, host.PID)
		}
		result, err = server.Restore(ctx, options, backup, confirm)
		return err
	})
	return result, err
}
