package rig

import (
	"fmt"
	"net/url"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// RedisOptions vary a Redis server. The zero value is an open one that syncs every write.
type RedisOptions struct {
	Password string
	// TLS, when set, makes the server speak only TLS and ask for a client certificate.
	TLS *Certificates
	// Config holds further lines of redis.conf, which override the rig's.
	Config []string
	// Network, when set, gives each server a host of its own.
	Network *Network
}

// Redis is a redis-server. Its Process changes on Restart.
type Redis struct {
	*Process
	Host    Host
	Address string

	tb      TB
	options RedisOptions
	args    []string
	// ready is what the server logs once it answers.
	ready string
}

// StartRedis returns a server that is ready for commands.
func StartRedis(tb TB, options RedisOptions) *Redis {
	tb.Helper()
	config := []string{"appendonly yes", "appendfsync always", `save ""`, "repl-diskless-sync-delay 0"}
	if options.Password != "" {
		config = append(config, fmt.Sprintf("masterauth %q", options.Password))
	}
	host := options.Network.AddHost()
	r := newRedis(tb, host, host.Address(tb), options, append(config, options.Config...))
	r.ready = "eady to accept connections"
	r.Restart()
	return r
}

func newRedis(tb TB, host Host, address string, options RedisOptions, config []string) *Redis {
	tb.Helper()
	dir := Dir(tb)
	lines := []string{"bind " + host.IP(), "protected-mode no", "port " + Port(address), fmt.Sprintf("dir %q", dir)}
	if options.Password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", options.Password))
	}
	if c := options.TLS; c != nil {
		lines = append(lines, "port 0", "tls-port "+Port(address), "tls-replication yes",
			fmt.Sprintf("tls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q", c.CAFile, c.CertFile, c.KeyFile))
	}
	file := writeFile(tb, dir, "redis.conf", strings.Join(append(lines, config...), "\n")+"\n")
	return &Redis{Host: host, Address: address, tb: tb, options: options, args: []string{file}}
}

// Restart kills the server if it is running, and starts it on the same port and data.
func (r *Redis) Restart() {
	r.tb.Helper()
	if r.Process != nil {
		r.Kill()
	}
	server := Program(r.tb, "redis-server", "`make test` installs it, or use `apt-get install redis-server` or `brew install redis`")
	r.Process = Start(r.tb, r.Host.Command(server, r.args...))
	r.AwaitOutput(r.ready)
}

// URL is the server's redis.url.
func (r *Redis) URL() string { return r.options.url("", r.Address, "") }

// URLThrough is the server's redis.url by way of a proxy.
func (r *Redis) URLThrough(proxy *Proxy) string { return r.options.url("", proxy.Address, "") }

func (o RedisOptions) url(schemeSuffix, hosts, path string) string {
	u := url.URL{Scheme: "redis" + schemeSuffix, Host: hosts, Path: path}
	if o.TLS != nil {
		u.Scheme = "rediss" + schemeSuffix
	}
	if o.Password != "" {
		u.User = url.UserPassword("", o.Password)
	}
	return u.String()
}

// Do runs one command on a connection of its own, and returns the reply as text.
func (r *Redis) Do(args ...any) string {
	r.tb.Helper()
	reply, err := r.Try(args...)
	Must(r.tb, err)
	return reply
}

// Try is Do for a command that may fail.
func (r *Redis) Try(args ...any) (string, error) {
	logging.Disable()
	client := goredis.NewClient(&goredis.Options{
		Addr: r.Address, Password: r.options.Password, TLSConfig: r.options.TLS.client(r.tb),
		Protocol: 2, MaxRetries: -1, DialerRetries: 1,
	})
	defer client.Close()
	reply, err := client.Do(r.tb.Context(), args...).Result()
	return fmt.Sprint(reply), err
}

// StartReplica returns a replica of the server that has caught up with it.
func (r *Redis) StartReplica() *Redis {
	r.tb.Helper()
	options := r.options
	options.Config = append([]string{"replicaof " + r.Host.IP() + " " + Port(r.Address)}, options.Config...)
	replica := StartRedis(r.tb, options)
	Eventually(r.tb, "the replica to catch up", func() bool {
		return strings.Contains(replica.Do("INFO", "replication"), "master_link_status:up") &&
			strings.Contains(r.Do("INFO", "replication"), "port="+Port(replica.Address)+",state=online")
	})
	return replica
}
