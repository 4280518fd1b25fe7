package chaos_test

import (
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
)

// fault is one way to break a fleet.
type fault struct {
	name string
	// inject returns when the fault is over, which is when the fleet again has a working instance of every
	// part. The caller makes the returned repair only after the work has recovered without it.
	inject func(*faultRun) (repair func())
	// losesReplies is set where a paid reply can be lost, so that its call must be made again.
	losesReplies bool
	// lingers is set where replies can be lost until the repair, and not only until the fault is over.
	lingers bool
	// unnoticed is how long the fleet rightly takes to notice the fault, beyond a lease. Such a fault is slow, so a
	// fleet meets it only once.
	unnoticed time.Duration
}

// processFaults apply whatever the servers are.
var processFaults = []fault{
	{name: "kill -9 a worker", losesReplies: true, inject: func(s *faultRun) func() {
		worker := s.pick(s.Workers)
		worker.Kill()
		return worker.Restart
	}},
	{name: "SIGSTOP a worker", losesReplies: true, inject: func(s *faultRun) func() {
		worker := s.pick(s.Workers)
		worker.Freeze()
		return worker.Thaw
	}},
	{name: "kill -9 a dispatcher", inject: func(s *faultRun) func() {
		dispatcher := s.spareDispatcher()
		dispatcher.Kill()
		return dispatcher.Restart
	}},
	{name: "SIGSTOP a dispatcher", inject: func(s *faultRun) func() {
		dispatcher := s.spareDispatcher()
		dispatcher.Freeze()
		return dispatcher.Thaw
	}},
	{name: "kill -9 every dispatcher", inject: func(s *faultRun) func() {
		outage(s, s.Dispatchers, (*cluster.Node).Kill, (*cluster.Node).Restart)
		return nil
	}},
}

// serverFaults take away all of Redis or all of NATS.
var serverFaults = []fault{
	{name: "kill -9 Redis", inject: func(s *faultRun) func() {
		outage(s, s.redis, (*rig.Redis).Kill, (*rig.Redis).Restart)
		return s.awaitReplica
	}},
	{name: "SIGSTOP Redis", inject: func(s *faultRun) func() {
		outage(s, s.redis, (*rig.Redis).Freeze, (*rig.Redis).Thaw)
		return s.awaitReplica
	}},
	{name: "kill -9 NATS", inject: func(s *faultRun) func() {
		outage(s, s.nats, (*rig.NATS).Kill, (*rig.NATS).Restart)
		s.awaitLeaders()
		return s.awaitCopies
	}},
	{name: "kill -9 NATS, store deleted", inject: func(s *faultRun) func() {
		outage(s, s.nats, (*rig.NATS).Kill, (*rig.NATS).RestartEmpty)
		s.awaitJetStream()
		return s.awaitCopies
	}},
	{name: "SIGSTOP NATS", inject: func(s *faultRun) func() {
		outage(s, s.nats, (*rig.NATS).Freeze, (*rig.NATS).Thaw)
		s.awaitLeaders()
		return s.awaitCopies
	}},
}

// proxyFaults need singleServers.
var proxyFaults = []fault{
	{name: "lose 10 Redis replies", inject: func(s *faultRun) func() {
		for range 10 {
			before := s.proxy.Dropped()
			s.proxy.DropReply("commit")
			rig.Eventually(s.t, "a reply to be lost", func() bool { return s.proxy.Dropped() > before })
		}
		return nil
	}},
}

// failoverFaults need replicatedServers.
var failoverFaults = []fault{
	{name: "Sentinel failover", inject: func(s *faultRun) func() {
		old := s.primary()
		old.Kill()
		s.group.AwaitFailover(old)
		return func() {
			old.Restart()
			s.awaitReplica()
		}
	}},
	{name: "kill -9 the leading NATS node", inject: func(s *faultRun) func() {
		leader := s.awaitLeaders()
		leader.Kill()
		s.awaitLeaders()
		return func() {
			leader.Restart()
			s.awaitCopies()
		}
	}},
}

// outage takes all the parts away for a while.
func outage[Part any](s *faultRun, parts []Part, stop, start func(Part)) {
	for _, part := range parts {
		stop(part)
	}
	s.letOutagePass()
	for _, part := range parts {
		start(part)
	}
}

// letOutagePass waits for a time that, in the long form, is often longer than a lease.
func (s *faultRun) letOutagePass() {
	time.Sleep(time.Duration(s.random.Int64N(int64(sized(time.Second, 2*s.lease)))))
}

func (s *faultRun) pick(nodes []*cluster.Node) *cluster.Node { return nodes[s.random.IntN(len(nodes))] }

// spareDispatcher picks one of the two, and points the test's client at the other.
func (s *faultRun) spareDispatcher() *cluster.Node {
	victim := s.random.IntN(2)
	s.client = s.Dispatchers[1-victim].Client()
	return s.Dispatchers[victim]
}
