package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"agentfleet/internal/store/engine"
)

const (
	// openTimeout gives a server that was started at the same moment time to come up.
	openTimeout = 2 * time.Second
	openRetry   = 100 * time.Millisecond
	oldestMajor = 7
)

// admit waits briefly for the server, then refuses it if its version or settings could lose data.
func (e *Engine) admit(ctx context.Context) error {
	server, err := e.inspect(ctx)
	for giveUp := time.Now().Add(openTimeout); err != nil && mayBeStarting(err) && time.Now().Before(giveUp) && ctx.Err() == nil; {
		pause(ctx, openRetry)
		server, err = e.inspect(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w; %s", e.primary.failure(err), advice(err, e.primary.target))
	}
	if faults := server.faults(); len(faults) > 0 {
		return fmt.Errorf("cannot keep the store in %s: %s", e.primary.target, strings.Join(faults, "; and "))
	}
	if err := e.rehearse(ctx); err != nil {
		return fmt.Errorf("%w; %s", err, advice(err, e.primary.target))
	}
	e.primary.warnOfRisks(server)
	e.primary.admitted.Store(true)
	return nil
}

// readmit checks the server behind a new connection, because a restart or a failover may have changed its settings. A
// server that could lose data counts as unavailable until its settings are fixed.
func (p *primary) readmit(ctx context.Context, link *link) error {
	if !p.admitted.Load() {
		return nil
	}
	server, err := describe(ctx, link)
	if err != nil {
		return err
	}
	if server.info["loading"] == "1" {
		// Until the data is loaded, Redis reports its append-only file as off.
		return errors.New("it is loading its data")
	}
	faults := strings.Join(server.storageFaults(), "; and ")
	if was := p.unfit.Swap(faults != ""); faults == "" {
		p.warnOfRisks(server)
		return nil
	} else if !was {
		p.log.Error("Redis is back with unsafe settings, and all work waits until they are put right", "server", p.target.String(), "error", faults)
	}
	return errors.New(faults)
}

// server is what Redis reports about itself.
type server struct {
	info map[string]string
	// fsync is the appendfsync setting. It is empty where CONFIG is hidden, as on managed services.
	fsync string
}

func (e *Engine) inspect(ctx context.Context) (server, error) {
	link, err := e.primary.connect()
	if err != nil {
		return server{}, err
	}
	defer link.close()
	defer context.AfterFunc(ctx, link.close)()

	if err := link.Ping(ctx).Err(); err != nil { // unlike INFO, it fails while the data is loading
		return server{}, err
	}
	return describe(ctx, link)
}

func describe(ctx context.Context, link *link) (server, error) {
	info, err := link.Info(ctx).Result()
	if err != nil {
		return server{}, err
	}
	s := server{info: map[string]string{}}
	for line := range strings.Lines(info) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		s.info[name] = value
	}
	settings := link.ConfigGet(ctx, "appendfsync")
	if breaksLink(settings) {
		return server{}, settings.Err()
	}
	s.fsync = settings.Val()["appendfsync"]
	return s, nil
}

func (s server) faults() (faults []string) {
	if s.info["redis_mode"] == "sentinel" {
		return []string{"it is a Sentinel; write redis.url as redis+sentinel://HOST:PORT/NAME"}
	}
	version := s.info["redis_version"]
	major, _, _ := strings.Cut(version, ".")
	if n, err := strconv.Atoi(major); err == nil && n < oldestMajor {
		faults = append(faults, fmt.Sprintf("it is version %s, so upgrade it to %d.0 or later", version, oldestMajor))
	}
	if s.info["role"] == "slave" {
		faults = append(faults, "it is a replica, so name its primary in redis.url")
	}
	return append(faults, s.storageFaults()...)
}

// storageFaults are the settings under which Redis could lose data.
func (s server) storageFaults() (faults []string) {
	if policy := s.info["maxmemory_policy"]; policy != "" && policy != "noeviction" {
		faults = append(faults, fmt.Sprintf(`it may evict keys (maxmemory-policy is %s), so set "maxmemory-policy noeviction" in its configuration`, policy))
	}
	if s.info["aof_enabled"] == "0" && s.fsync != "" {
		faults = append(faults, `a restart would lose accepted work (appendonly is no), so set "appendonly yes" and "appendfsync always" in its configuration`)
	}
	return faults
}

// warnOfRisks warns about appendfsync, once for each change of the setting.
func (p *primary) warnOfRisks(s server) {
	if was := p.fsync.Swap(&s.fsync); was != nil && *was == s.fsync {
		return
	}
	switch s.fsync {
	case "always":
	case "":
		p.log.Warn("Redis hides CONFIG, so its durability cannot be checked: make sure that it persists every write and never evicts")
	default:
		p.log.Warn(`a power cut can lose Redis's latest writes: set "appendfsync always"`, "appendfsync", s.fsync)
	}
}

// rehearse runs each kind of write and query on scratch keys. An access rule that forbade one of them would otherwise
// stop a real transaction half way.
func (e *Engine) rehearse(ctx context.Context) error {
	const hash, set, list = "rehearsal:hash", "rehearsal:set", "rehearsal:list"
	tidy := []engine.Write{engine.Delete{Key: hash}, engine.Delete{Key: set}, engine.Delete{Key: list}}
	writes := []engine.Write{
		engine.Set{Key: hash},
		engine.Unset{Key: hash},
		engine.Increment{Key: hash},
		engine.Add{Key: set},
		engine.Move{From: set, To: set, Limit: 1},
		engine.Remove{Key: set},
		engine.Append{Key: list, Keep: 1},
	}
	_, err := e.Commit(ctx, engine.Txn{
		ID: rand.Text(), Guards: []engine.Guard{engine.Absent{Key: hash, Field: "none"}}, Writes: slices.Concat(writes, tidy), FreesSpace: true,
	})
	if err == nil {
		_, err = e.Read(ctx, engine.Hash{Key: hash}, engine.Range{Key: set}, engine.Score{Key: set}, engine.Size{Key: set}, engine.List{Key: list})
	}
	return err
}

func mayBeStarting(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "dial" || goredis.IsLoadingError(err) || errors.Is(err, errNoSentinelYet)
}

// advice says what to do about a failure at start-up.
func advice(err error, t target) string {
	_, moved := goredis.IsMovedError(err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	switch text := err.Error(); {
	case goredis.IsAuthError(err) && t.name != "":
		return "check the user and password in redis.url, and its sentinel_password option if the Sentinels have their own"
	case goredis.IsAuthError(err):
		return "check the user and password in redis.url, as in redis://USER:PASSWORD@HOST or redis://:PASSWORD@HOST"
	case goredis.IsPermissionError(err) || strings.Contains(text, "user executing the script") || strings.Contains(text, "ACL failure"):
		return "grant the user: ~{agentfleet}* +@read +@write +@scripting +@connection +info +time +config|get"
	case goredis.IsLoadingError(err):
		return "start again once Redis has loaded its data"
	case strings.Contains(text, "No such master"):
		return "the name in redis.url must be the one in the Sentinels' \"sentinel monitor\" line"
	case goredis.IsNoReplicasError(err) || goredis.HasErrorPrefix(err, "MISCONF"):
		return "start again once Redis takes writes"
	case moved:
		return "a cluster of several shards is not supported, so use one primary"
	case strings.Contains(text, "x509: "):
		return "set redis.ca_file to the authority that signed the server's certificate, and use a host name that it lists"
	case hungUp && t.tls == nil:
		return "if the server uses TLS, start redis.url with rediss"
	case t.tls != nil && (hungUp || strings.Contains(text, "remote error: tls")):
		return "if the server asks for a client certificate, set redis.cert_file and redis.key_file"
	case t.tls != nil:
		return "check redis.url, and that the server is running and uses TLS on that port"
	default:
		return "check redis.url and that the server is running"
	}
}
