// Package cluster runs a fleet of real agentfleet processes for a test, on real servers and against a
// loopback provider.
//
// As with the rig, call this package from the test's own goroutine.
package cluster

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/worker/model/modeltest"
)

// Token opens the API of every node.
const Token = "cluster-token"

// Options shape a fleet.
type Options struct {
	// Binary is the agentfleet to run; empty means one built from this checkout.
	Binary string
	// Dispatchers and Workers are how many to start with; zero means none.
	Dispatchers, Workers int
	// Embedded starts no servers, for a test that uses AddServe or Command.
	Embedded bool
	// RedisURL and NATSURL name servers that the test started. Where one is empty, the fleet starts its own.
	RedisURL, NATSURL string
	// Network, when set, gives each process a host of its own. The provider is on the test's host.
	Network *rig.Network
	// Lease is worker.lease; zero keeps the product's default.
	Lease time.Duration
	// Env holds further variables for every process, such as AGENTFLEET_WORKER_SLOTS=4.
	Env []string
	// Files are the workspace's files, by path. The default models.yaml names the loopback provider.
	Files map[string]string
	Model modeltest.Options
}

// Fleet is the processes, their workspace and their provider.
type Fleet struct {
	Dir   string
	Model *modeltest.Server
	// Redis and NATS are nil unless the fleet started them.
	Redis                *rig.Redis
	NATS                 *rig.NATS
	Dispatchers, Workers []*Node

	tb      rig.TB
	network *rig.Network
	binary  string
	env     []string
}

// Start returns a fleet whose processes are all ready.
func Start(tb rig.TB, options Options) *Fleet {
	tb.Helper()
	if options.Binary == "" {
		options.Binary = Binary(tb)
	}
	if options.Network != nil {
		listener, err := net.Listen("tcp", options.Network.Home().Address(tb))
		rig.Must(tb, err)
		options.Model.Listener = listener
	}
	f := &Fleet{Dir: rig.Dir(tb), Model: modeltest.Start(options.Model), tb: tb, network: options.Network, binary: options.Binary}
	tb.Cleanup(f.Model.Close)
	f.Write("models.yaml", f.Model.ModelsYAML())
	for path, content := range options.Files {
		f.Write(path, content)
	}
	if !options.Embedded && options.RedisURL == "" {
		f.Redis = rig.StartRedis(tb, rig.RedisOptions{Network: options.Network})
		options.RedisURL = f.Redis.URL()
	}
	if !options.Embedded && options.NATSURL == "" {
		f.NATS = rig.StartNATS(tb, rig.NATSOptions{Host: options.Network.AddHost()})
		options.NATSURL = f.NATS.URL()
	}
	f.env = []string{
		// The race detector otherwise waits a second at each exit.
		"GORACE=atexit_sleep_ms=0", "HOME=" + rig.Dir(tb), modeltest.KeyEnv + "=" + modeltest.Key,
		"AGENTFLEET_TOKEN=" + Token, "AGENTFLEET_REDIS_URL=" + options.RedisURL, "AGENTFLEET_NATS_URL=" + options.NATSURL,
	}
	if options.Lease > 0 {
		f.env = append(f.env, "AGENTFLEET_WORKER_LEASE="+options.Lease.String())
	}
	f.env = append(f.env, options.Env...)
	for range options.Dispatchers {
		f.Dispatchers = append(f.Dispatchers, f.launch("dispatcher", nil))
	}
	for range options.Workers {
		f.Workers = append(f.Workers, f.launch("worker", nil))
	}
	for _, node := range slices.Concat(f.Dispatchers, f.Workers) {
		node.awaitReady()
	}
	return f
}

// AddWorker starts one more worker, with further variables of its own.
func (f *Fleet) AddWorker(env ...string) *Node { return f.add(&f.Workers, "worker", env) }

// AddDispatcher starts one more dispatcher, with further variables of its own.
func (f *Fleet) AddDispatcher(env ...string) *Node { return f.add(&f.Dispatchers, "dispatcher", env) }

// AddServe starts a dispatcher and a worker in one process, and lists it among the Dispatchers.
func (f *Fleet) AddServe(env ...string) *Node { return f.add(&f.Dispatchers, "serve", env) }

func (f *Fleet) add(list *[]*Node, role string, env []string) *Node {
	f.tb.Helper()
	node := f.launch(role, env)
	node.awaitReady()
	*list = append(*list, node)
	return node
}

// Write puts a file in the workspace.
func (f *Fleet) Write(path, content string) {
	f.tb.Helper()
	path = filepath.Join(f.Dir, path)
	rig.Must(f.tb, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(f.tb, os.WriteFile(path, []byte(content), 0o600))
}

// Client returns a new client of the first dispatcher that has not exited.
func (f *Fleet) Client() *api.Client {
	f.tb.Helper()
	at := slices.IndexFunc(f.Dispatchers, func(n *Node) bool { return !n.Exited() })
	if at < 0 {
		f.tb.Fatal("no dispatcher is running")
	}
	return f.Dispatchers[at].Client()
}

// Tickets makes tickets with the keys T-1 to T-count.
func Tickets(count int) []protocol.BatchTicket {
	tickets := make([]protocol.BatchTicket, count)
	for i := range tickets {
		tickets[i].Key, tickets[i].Title = fmt.Sprint("T-", i+1), fmt.Sprint("Ticket number ", i+1)
	}
	return tickets
}

// SubmitBatch starts a batch and returns its id.
func (f *Fleet) SubmitBatch(request protocol.BatchRequest, tickets []protocol.BatchTicket) string {
	f.tb.Helper()
	batch, err := f.Client().SubmitBatch(f.tb.Context(), request, tickets)
	rig.Must(f.tb, err)
	return batch.ID
}

// SubmitRun starts a run and returns its id.
func (f *Fleet) SubmitRun(request protocol.RunRequest) string {
	f.tb.Helper()
	run, err := f.Client().SubmitRun(f.tb.Context(), request)
	rig.Must(f.tb, err)
	return run.ID
}

// AwaitBatch waits until a batch has ended or paused with nothing in flight, and returns it.
func (f *Fleet) AwaitBatch(id string) (batch protocol.BatchView) {
	f.tb.Helper()
	rig.Eventually(f.tb, "batch "+id+" to come to rest", func() bool {
		var err error
		batch, err = f.Client().Batch(f.tb.Context(), id)
		return err == nil && batch.AtRest()
	})
	return batch
}

// AwaitRun is AwaitBatch for a run.
func (f *Fleet) AwaitRun(id string) (run protocol.RunView) {
	f.tb.Helper()
	rig.Eventually(f.tb, "run "+id+" to come to rest", func() bool {
		var err error
		run, err = f.Client().Run(f.tb.Context(), id)
		return err == nil && run.AtRest()
	})
	return run
}

// AwaitCalls waits until the provider has had at least count requests.
func (f *Fleet) AwaitCalls(count int) {
	f.tb.Helper()
	rig.Eventually(f.tb, fmt.Sprint(count, " calls to the provider"), func() bool { return len(f.Model.Requests()) >= count })
}
