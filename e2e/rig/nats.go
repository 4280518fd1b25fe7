package rig

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// natsConfigVariable turns a test binary into a NATS server, which saves building another program.
	natsConfigVariable = "RIG_NATS_CONFIG"
	natsListening      = "rig: listening"
	natsHasLeader      = "rig: the cluster has a leader"
)

func init() {
	if file := os.Getenv(natsConfigVariable); file != "" {
		if err := serveNATS(file); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func serveNATS(configFile string) error {
	options, err := server.ProcessConfigFile(configFile)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	if s.ReadyForConnections(WaitLimit) {
		s.Noticef(natsListening)
	}
	for s.Running() && !s.JetStreamIsCurrent() {
		time.Sleep(10 * time.Millisecond)
	}
	s.Noticef(natsHasLeader)
	s.WaitForShutdown()
	return nil
}

// NATSOptions vary a NATS server. The zero value is an open one with JetStream.
type NATSOptions struct {
	User, Password string
	// TLS, when set, makes the server speak only TLS to clients and ask for their certificates.
	TLS *Certificates
	// Config holds further lines of the configuration file, which override the rig's.
	Config []string
	Host   Host
}

// NATS is a nats-server in a process of its own. Its Process changes on Restart.
type NATS struct {
	*Process
	Host    Host
	Address string
	// Name is the server's name in its cluster.
	Name string

	tb                TB
	options           NATSOptions
	configFile, store string
}

// StartNATS returns a server that is ready for clients.
func StartNATS(tb TB, options NATSOptions) *NATS {
	tb.Helper()
	dir, address := Dir(tb), options.Host.Address(tb)
	n := &NATS{Host: options.Host, Address: address, Name: "nats-" + Port(address), tb: tb, options: options, store: filepath.Join(dir, "store")}
	lines := []string{fmt.Sprintf("listen: %q\nserver_name: %q\njetstream: {store_dir: %q}", address, n.Name, n.store)}
	if options.User != "" {
		lines = append(lines, fmt.Sprintf("authorization: {user: %q, password: %q}", options.User, options.Password))
	}
	if c := options.TLS; c != nil {
		lines = append(lines, fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key_file: %q, verify: true}", c.CAFile, c.CertFile, c.KeyFile))
	}
	n.configFile = writeFile(tb, dir, "nats.conf", strings.Join(append(lines, options.Config...), "\n")+"\n")
	n.Restart()
	return n
}

// Restart kills the server if it is running, and starts it on the same port and store.
func (n *NATS) Restart() {
	n.tb.Helper()
	if n.Process != nil {
		n.Kill()
	}
	n.Process = Start(n.tb, natsCommand(n.tb, n.Host, n.configFile))
	n.AwaitOutput(natsListening)
}

// NATSCommand is the equivalent of nats-server --config FILE.
func NATSCommand(tb TB, configFile string) *exec.Cmd { return natsCommand(tb, Host{}, configFile) }

func natsCommand(tb TB, host Host, configFile string) *exec.Cmd {
	tb.Helper()
	self, err := os.Executable()
	Must(tb, err)
	cmd := host.Command(self)
	cmd.Env = append(os.Environ(), natsConfigVariable+"="+configFile)
	return cmd
}

// RestartEmpty is Restart with the store deleted in between.
func (n *NATS) RestartEmpty() {
	n.tb.Helper()
	n.Kill()
	Must(n.tb, os.RemoveAll(n.store))
	n.Restart()
}

// URL is the server's nats.url.
func (n *NATS) URL() string {
	u := url.URL{Scheme: "nats", Host: n.Address}
	if n.options.TLS != nil {
		u.Scheme = "tls"
	}
	if n.options.User != "" {
		u.User = url.UserPassword(n.options.User, n.options.Password)
	}
	return u.String()
}

// NATSCluster is the nodes of a cluster.
type NATSCluster []*NATS

// StartNATSCluster returns three nodes that have chosen a leader.
func StartNATSCluster(tb TB) NATSCluster { return StartNATSClusterIn(tb, nil) }

// StartNATSClusterIn is StartNATSCluster with each node on a host of its own.
func StartNATSClusterIn(tb TB, network *Network) NATSCluster {
	tb.Helper()
	hosts := []Host{network.AddHost(), network.AddHost(), network.AddHost()}
	routes := []string{hosts[0].Address(tb), hosts[1].Address(tb), hosts[2].Address(tb)}
	var cluster NATSCluster
	for i, route := range routes {
		config := fmt.Sprintf(`cluster: {name: fleet, listen: %q, routes: ["nats://%s"]}`, route, strings.Join(routes, `", "nats://`))
		cluster = append(cluster, StartNATS(tb, NATSOptions{Config: []string{config}, Host: hosts[i]}))
	}
	for _, node := range cluster {
		node.AwaitOutput(natsHasLeader)
	}
	return cluster
}

// URL is the cluster's nats.url.
func (c NATSCluster) URL() string {
	urls := make([]string, len(c))
	for i, node := range c {
		urls[i] = node.URL()
	}
	return strings.Join(urls, ",")
}
