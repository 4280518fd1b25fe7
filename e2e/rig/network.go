package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

const (
	// outerNetworkVariable holds the network namespace that the test binary has left.
	outerNetworkVariable = "RIG_OUTER_NETWORK"
	networkLink          = "/proc/self/ns/net"
	// routerNumber ends the router's address, and limits the number of hosts.
	routerNumber = 254
)

// LeaveMachineNetwork starts the test binary again in a new network namespace, and returns nil only there. Call it from
// TestMain. Every Network is made inside that namespace, and the kernel removes a namespace with its last process.
func LeaveMachineNetwork() error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux has network namespaces")
	}
	if leftMachineNetwork() {
		return runProgram(exec.Command("ip", "link", "set", "lo", "up"))
	}
	unshare := []string{"--user", "--map-root-user", "--net"}
	trial := "ip link add name near type veth peer name far && ip rule add blackhole && nsenter --version"
	if err := runProgram(exec.Command("unshare", append(unshare, "sh", "-c", trial)...)); err != nil {
		return fmt.Errorf("install util-linux and iproute2, and let this user make user namespaces: %w", err)
	}
	outer, err := os.Readlink(networkLink)
	if err != nil {
		return err
	}
	again := exec.Command("unshare", append(unshare, os.Args...)...)
	return syscall.Exec(again.Path, again.Args, append(os.Environ(), outerNetworkVariable+"="+outer))
}

func leftMachineNetwork() bool {
	current, err := os.Readlink(networkLink)
	outer := os.Getenv(outerNetworkVariable)
	return err == nil && strings.HasPrefix(outer, "net:") && current != outer
}

func runProgram(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}

// Host is a network namespace with one address. The zero value is the test's own loopback.
type Host struct {
	ip string
	// pid is a process that keeps the namespace alive. It is zero for the test's own namespace.
	pid int
}

// IP is the host's address.
func (h Host) IP() string {
	if h.ip == "" {
		return Loopback
	}
	return h.ip
}

// Address returns an address of the host that nothing listens on.
func (h Host) Address(tb TB) string {
	tb.Helper()
	return net.JoinHostPort(h.IP(), Port(Address(tb)))
}

// Command is exec.Command on the host. The program keeps the process id of the command, so signals reach it.
func (h Host) Command(program string, args ...string) *exec.Cmd {
	if h.pid == 0 {
		return exec.Command(program, args...)
	}
	return exec.Command("nsenter", slices.Concat([]string{fmt.Sprintf("--net=/proc/%d/ns/net", h.pid), program}, args)...)
}

// configure runs commands of the ip program on the host, one on each line.
func (h Host) configure(tb TB, format string, args ...any) {
	tb.Helper()
	cmd := h.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(format+"\n", args...))
	Must(tb, runProgram(cmd))
}

// Network is hosts around a router that can drop their packets. In a nil Network, every host is the test's own loopback.
type Network struct {
	tb           TB
	router, home Host
	// number is the second part of every address.
	number int64
	hosts  int
}

var networks atomic.Int64

// StartNetwork returns a network whose only host is Home. It needs LeaveMachineNetwork.
func StartNetwork(tb TB) *Network {
	tb.Helper()
	if !leftMachineNetwork() {
		tb.Fatal("a Network would change the machine's own network: call rig.LeaveMachineNetwork in TestMain")
	}
	n := &Network{tb: tb, number: networks.Add(1), router: startHost(tb)}
	Must(tb, runProgram(n.router.Command("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")))
	n.home = n.connect(Host{})
	return n
}

func startHost(tb TB) Host {
	tb.Helper()
	keeper := Start(tb, exec.Command("unshare", "--net", "sh", "-c", "ip link set lo up && echo ready && exec sleep infinity"))
	keeper.AwaitOutput("ready")
	return Host{pid: keeper.PID()}
}

// Home is the host of the test itself.
func (n *Network) Home() Host {
	if n == nil {
		return Host{}
	}
	return n.home
}

// AddHost returns a new host that reaches all the others.
func (n *Network) AddHost() Host {
	if n == nil {
		return Host{}
	}
	return n.connect(startHost(n.tb))
}

// connect gives a host its address, and a link to the router.
func (n *Network) connect(h Host) Host {
	n.hosts++
	address := func(last int) string { return fmt.Sprintf("10.%d.0.%d", n.number, last) }
	h.ip = address(n.hosts)
	link, router := fmt.Sprintf("net%d-%d", n.number, n.hosts), address(routerNumber)
	h.configure(n.tb, "link add name %s type veth peer name %[1]s-far netns %d", link, n.router.pid)
	const up = "address add %s peer %s dev %s\nlink set %[3]s up"
	n.router.configure(n.tb, up, router, h.ip, link+"-far")
	h.configure(n.tb, up+"\nroute add %[4]s/24 via %[2]s", h.ip, router, link, address(0))
	return h
}

// Drop makes the router drop every packet from some hosts to others, until heal is called. The sender gets no reset
// and no error. Packets in the other direction still arrive.
func (n *Network) Drop(from, to []Host) (heal func()) {
	n.tb.Helper()
	change := func(verb string) {
		var rules []string
		for _, sender := range from {
			for _, receiver := range to {
				rules = append(rules, fmt.Sprintf("rule %s from %s to %s priority 1 blackhole", verb, sender.ip, receiver.ip))
			}
		}
		n.router.configure(n.tb, "%s", strings.Join(rules, "\n"))
	}
	change("add")
	return func() { change("delete") }
}
