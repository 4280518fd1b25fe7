package chaos_test

import (
	"slices"
	"time"

	"agentfleet/e2e/rig"
)

// cut drops the packets between a victim and others, in one direction or both.
type cut func(victim, others []rig.Host) (heal func())

// partition makes a fault for each direction in which packets can be lost.
func partition(like fault, inject func(*faultRun, cut) (repair func())) (faults []fault) {
	for _, way := range []struct {
		name    string
		out, in bool
	}{{"both ways", true, true}, {"outbound", true, false}, {"inbound", false, true}} {
		next := like
		next.name = "cut " + like.name + ", " + way.name
		next.inject = func(s *faultRun) func() {
			return inject(s, func(victim, others []rig.Host) func() {
				healOut, healIn := func() {}, func() {}
				if way.out {
					healOut = s.network.Drop(victim, others)
				}
				if way.in {
					healIn = s.network.Drop(others, victim)
				}
				return func() { healOut(); healIn() }
			})
		}
		faults = append(faults, next)
	}
	return faults
}

// clientPartitions cut one process off, and last until the work has recovered without that process.
var clientPartitions = slices.Concat(
	partition(fault{name: "a worker from Redis", losesReplies: true}, func(s *faultRun, cut cut) func() {
		return cut([]rig.Host{s.pick(s.Workers).Host}, s.redisHosts())
	}),
	partition(fault{name: "a worker from NATS"}, func(s *faultRun, cut cut) func() {
		return cut([]rig.Host{s.pick(s.Workers).Host}, s.natsHosts())
	}),
	partition(fault{name: "a dispatcher from Redis"}, func(s *faultRun, cut cut) func() {
		return cut([]rig.Host{s.spareDispatcher().Host}, s.redisHosts())
	}),
	partition(fault{name: "a dispatcher from NATS"}, func(s *faultRun, cut cut) func() {
		return cut([]rig.Host{s.spareDispatcher().Host}, s.natsHosts())
	}),
)

// providerSilence is how long a worker waits on a dead connection to the provider, and then on a new one.
const providerSilence = 45 * time.Second

// providerPartitions cut one worker off from the provider. A brief cut must cost no reply.
var providerPartitions = slices.Concat(
	partition(fault{name: "a worker from the provider briefly"}, func(s *faultRun, cut cut) func() {
		heal := cut([]rig.Host{s.pick(s.Workers).Host}, []rig.Host{s.network.Home()})
		s.letOutagePass()
		heal()
		return nil
	}),
	partition(fault{name: "a worker from the provider", losesReplies: true, lingers: true, unnoticed: providerSilence}, func(s *faultRun, cut cut) func() {
		return cut([]rig.Host{s.pick(s.Workers).Host}, []rig.Host{s.network.Home()})
	}),
)

// serverPartitions need replicatedHosts. Clients still reach the server that has lost its peers.
var serverPartitions = slices.Concat(
	// A worker and a dispatcher stay with the old primary, so they never hear of the new one. The others reach both.
	partition(fault{name: "the Redis primary from its peers", losesReplies: true}, func(s *faultRun, cut cut) func() {
		old := s.primary()
		peers := slices.DeleteFunc(s.redisHosts(), func(host rig.Host) bool { return host == old.Host })
		heal := cut([]rig.Host{old.Host, s.pick(s.Workers).Host, s.spareDispatcher().Host}, peers)
		s.group.AwaitFailover(old)
		return func() {
			heal()
			s.awaitReplica()
		}
	}),
	partition(fault{name: "the leading NATS node from its peers"}, func(s *faultRun, cut cut) func() {
		leader, majority := s.awaitLeaders(), s.servers
		majority.nats = slices.DeleteFunc(slices.Clone(s.nats), func(node *rig.NATS) bool { return node == leader })
		heal := cut([]rig.Host{leader.Host}, majority.natsHosts())
		majority.awaitLeaders()
		return func() {
			heal()
			s.awaitCopies()
		}
	}),
)

// redisHosts includes the Sentinels' hosts.
func (s servers) redisHosts() (hosts []rig.Host) {
	all := s.redis
	if s.group != nil {
		all = slices.Concat(all, s.group.Sentinels)
	}
	for _, server := range all {
		hosts = append(hosts, server.Host)
	}
	return hosts
}

func (s servers) natsHosts() (hosts []rig.Host) {
	for _, node := range s.nats {
		hosts = append(hosts, node.Host)
	}
	return hosts
}
