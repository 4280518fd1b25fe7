package rig

import (
	"fmt"
	"strings"
)

const (
	sentinelCount = 3
	primaryName   = "fleet"
)

// RedisGroup is a primary and a replica, watched by three Sentinels that fail over after a second.
type RedisGroup struct {
	// Servers starts with the first primary.
	Servers   []*Redis
	Sentinels []*Redis

	tb      TB
	options RedisOptions
}

// StartRedisGroup returns a group that is ready to fail over. The options apply to servers and Sentinels,
// except Config, which applies only to the servers.
func StartRedisGroup(tb TB, options RedisOptions) *RedisGroup {
	tb.Helper()
	primary := StartRedis(tb, options)
	g := &RedisGroup{Servers: []*Redis{primary, primary.StartReplica()}, tb: tb, options: options}
	hosts, addresses := make([]Host, sentinelCount), make([]string, sentinelCount)
	for i := range addresses {
		hosts[i] = options.Network.AddHost()
		addresses[i] = hosts[i].Address(tb)
	}
	for i, address := range addresses {
		sentinel := newRedis(tb, hosts[i], address, options, g.sentinelConfig(i, hosts, addresses))
		sentinel.args, sentinel.ready = append(sentinel.args, "--sentinel"), "+monitor"
		sentinel.Restart()
		g.Sentinels = append(g.Sentinels, sentinel)
	}
	g.AwaitSettled()
	return g
}

// sentinelConfig lists the other Sentinels, since discovering them would take seconds.
func (g *RedisGroup) sentinelConfig(self int, hosts []Host, addresses []string) []string {
	lines := []string{
		fmt.Sprintf("sentinel monitor %s %s %s 2", primaryName, g.Servers[0].Host.IP(), Port(g.Servers[0].Address)),
		"sentinel down-after-milliseconds " + primaryName + " 1000",
		"sentinel failover-timeout " + primaryName + " 3000",
	}
	if g.options.Password != "" {
		lines = append(lines, fmt.Sprintf("sentinel auth-pass %s %q", primaryName, g.options.Password))
	}
	for i, address := range addresses {
		if i == self {
			lines = append(lines, fmt.Sprintf("sentinel myid %040d", i+1))
		} else {
			lines = append(lines, fmt.Sprintf("sentinel known-sentinel %s %s %s %040d", primaryName, hosts[i].IP(), Port(address), i+1))
		}
	}
	return lines
}

// URL is the group's redis.url.
func (g *RedisGroup) URL() string {
	hosts := make([]string, len(g.Sentinels))
	for i, sentinel := range g.Sentinels {
		hosts[i] = sentinel.Address
	}
	return g.options.url("+sentinel", strings.Join(hosts, ","), "/"+primaryName)
}

// Primary is the server that the first Sentinel reports as the primary.
func (g *RedisGroup) Primary() *Redis {
	g.tb.Helper()
	address := g.Sentinels[0].Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", primaryName)
	if strings.Contains(address, Port(g.Servers[0].Address)) {
		return g.Servers[0]
	}
	return g.Servers[1]
}

// AwaitFailover waits until a server other than old is the primary.
func (g *RedisGroup) AwaitFailover(old *Redis) {
	g.tb.Helper()
	Eventually(g.tb, "a failover", func() bool { return g.Primary() != old })
}

// AwaitSettled waits until every Sentinel sees a replica that it could promote. All Sentinels must be running.
func (g *RedisGroup) AwaitSettled() {
	g.tb.Helper()
	for _, sentinel := range g.Sentinels {
		Eventually(g.tb, "the Sentinels to see a healthy replica", func() bool {
			replicas := sentinel.Do("SENTINEL", "REPLICAS", primaryName)
			return strings.Contains(replicas, "flags slave ") && strings.Contains(replicas, "master-link-status ok")
		})
	}
}
