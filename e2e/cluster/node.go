package cluster

import (
	"os"
	"strings"

	"agentfleet/e2e/rig"
	"agentfleet/server/api"
)

// Node is a dispatcher, a worker or a serve. Its Process changes on Restart.
type Node struct {
	*rig.Process
	Host rig.Host
	// Address is where its API listens. A worker has no API.
	Address string

	fleet *Fleet
	role  string
	env   []string
}

func (f *Fleet) launch(role string, env []string) *Node {
	f.tb.Helper()
	n := &Node{Host: f.network.AddHost(), fleet: f, role: role, env: env}
	if role != "worker" {
		n.Address = n.Host.Address(f.tb)
		n.env = append([]string{"AGENTFLEET_LISTEN=" + n.Address}, env...)
	}
	n.Process = f.commandOn(n.Host, n.env, role)
	return n
}

// Restart kills the process if it is running, and returns once a new one is ready on the same address.
func (n *Node) Restart() {
	n.fleet.tb.Helper()
	n.Kill()
	n.Process = n.fleet.commandOn(n.Host, n.env, n.role)
	n.awaitReady()
}

func (n *Node) awaitReady() {
	n.fleet.tb.Helper()
	n.AwaitOutput("msg=ready")
}

// Client returns a new client of the node's API.
func (n *Node) Client() *api.Client {
	return &api.Client{Address: api.Address{URL: "http://" + n.Address, Token: Token}}
}

// Command starts agentfleet in the workspace, with the fleet's settings and then env. The test fails
// if the process reports a data race or panics.
func (f *Fleet) Command(env []string, args ...string) *rig.Process {
	f.tb.Helper()
	return f.commandOn(f.network.Home(), env, args...)
}

func (f *Fleet) commandOn(host rig.Host, env []string, args ...string) *rig.Process {
	f.tb.Helper()
	cmd := host.Command(f.binary, args...)
	cmd.Dir = f.Dir
	cmd.Env = append(append([]string{"PATH=" + os.Getenv("PATH")}, f.env...), env...)
	process := rig.Start(f.tb, cmd)
	f.tb.Cleanup(func() {
		process.Kill()
		output := process.Output()
		for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: "} {
			if at := strings.Index(output, sign); at >= 0 {
				f.tb.Errorf("agentfleet %s (pid %d) wrote:\n%.8000s", args[0], process.PID(), output[at:])
			}
		}
	})
	return process
}
