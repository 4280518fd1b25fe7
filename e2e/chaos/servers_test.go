package chaos_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

const streamName = "AGENTFLEET"

// servers are what a fleet runs on: one Redis and one NATS, or replicated sets of both.
type servers struct {
	t        *testing.T
	redisURL string
	redis    []*rig.Redis
	nats     rig.NATSCluster
	// proxy is in front of a single Redis on loopback, and group is a replicated Redis. Either may be nil.
	proxy *rig.Proxy
	group *rig.RedisGroup
	// network is nil if everything runs on loopback.
	network *rig.Network
}

func singleServers(t *testing.T) servers {
	t.Helper()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, redis.Address)
	return servers{
		t: t, redisURL: redis.URLThrough(proxy), redis: []*rig.Redis{redis}, proxy: proxy,
		nats: rig.NATSCluster{rig.StartNATS(t, rig.NATSOptions{})},
	}
}

func replicatedServers(t *testing.T) servers {
	t.Helper()
	group := rig.StartRedisGroup(t, rig.RedisOptions{})
	return servers{t: t, redisURL: group.URL(), redis: group.Servers, group: group, nats: rig.StartNATSCluster(t)}
}

// singleHosts are singleServers, each on a host of its own.
func singleHosts(t *testing.T) servers {
	t.Helper()
	network := rig.StartNetwork(t)
	redis := rig.StartRedis(t, rig.RedisOptions{Network: network})
	return servers{
		t: t, network: network, redisURL: redis.URL(), redis: []*rig.Redis{redis},
		nats: rig.NATSCluster{rig.StartNATS(t, rig.NATSOptions{Host: network.AddHost()})},
	}
}

// replicatedHosts are replicatedServers, each on a host of its own. The primary gives up on a silent replica after
// seconds instead of a minute, so that a partition outlasts that.
func replicatedHosts(t *testing.T) servers {
	t.Helper()
	network := rig.StartNetwork(t)
	group := rig.StartRedisGroup(t, rig.RedisOptions{Network: network, Config: []string{"repl-timeout 4", "repl-ping-replica-period 1"}})
	return servers{t: t, network: network, redisURL: group.URL(), redis: group.Servers, group: group, nats: rig.StartNATSClusterIn(t, network)}
}

func (s servers) primary() *rig.Redis {
	if s.group != nil {
		return s.group.Primary()
	}
	return s.redis[0]
}

// awaitReplica waits until a replicated Redis could fail over again.
func (s servers) awaitReplica() {
	if s.group == nil {
		return
	}
	rig.Eventually(s.t, "the primary to have a replica", func() bool {
		return strings.Contains(s.primary().Do("INFO", "replication"), "state=online")
	})
	s.group.AwaitSettled()
}

// askNATS repeats a question on a connection of the test's own until it has an answer.
func (s servers) askNATS(what string, answered func(context.Context, jetstream.JetStream) bool) {
	const timeout = 500 * time.Millisecond
	conn, err := nats.Connect(s.nats.URL(), nats.RetryOnFailedConnect(true), nats.ReconnectWait(timeout))
	check(s.t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(s.t, err)
	rig.Eventually(s.t, what, func() bool {
		ctx, cancel := context.WithTimeout(s.t.Context(), timeout)
		defer cancel()
		return answered(ctx, js)
	})
}

// awaitJetStream waits until NATS can say whether the stream exists, and so could create it.
func (s servers) awaitJetStream() {
	s.askNATS("JetStream to answer", func(ctx context.Context, js jetstream.JetStream) bool {
		_, err := js.Stream(ctx, streamName)
		return err == nil || errors.Is(err, jetstream.ErrStreamNotFound)
	})
}

// awaitLeaders waits until running nodes lead the stream and all its consumers, and returns the stream's leader.
func (s servers) awaitLeaders() (leader *rig.NATS) {
	s.askNATS("NATS to have its leaders", func(ctx context.Context, js jetstream.JetStream) bool {
		stream, err := js.Stream(ctx, streamName)
		if err != nil {
			return false
		}
		for _, lane := range []protocol.Lane{protocol.LaneSingle, protocol.LaneBatch, protocol.LaneResult} {
			if consumer, err := stream.Consumer(ctx, string(lane)); err != nil || s.leaderIn(consumer.CachedInfo().Cluster) == nil {
				return false
			}
		}
		leader = s.leaderIn(stream.CachedInfo().Cluster)
		return leader != nil
	})
	return leader
}

func (s servers) leaderIn(info *jetstream.ClusterInfo) *rig.NATS {
	at := slices.IndexFunc(s.nats, func(node *rig.NATS) bool {
		return len(s.nats) == 1 || info != nil && info.Leader == node.Name && !node.Exited()
	})
	if at < 0 {
		return nil
	}
	return s.nats[at]
}

// awaitCopies waits until a NATS cluster could lose a node again.
func (s servers) awaitCopies() {
	s.askNATS("every NATS node to have the stream", func(ctx context.Context, js jetstream.JetStream) bool {
		stream, err := js.Stream(ctx, streamName)
		if err != nil || len(s.nats) == 1 {
			return err == nil
		}
		copies := stream.CachedInfo().Cluster.Replicas
		return len(copies) == len(s.nats)-1 && !slices.ContainsFunc(copies, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
	})
}
