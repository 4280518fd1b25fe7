package redis_test

import (
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/redis"
)

func open(t *testing.T, config redis.Config) *redis.Engine {
	t.Helper()
	e, err := redis.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

func start(t *testing.T, config ...string) (*rig.Redis, *redis.Engine) {
	t.Helper()
	t.Parallel()
	server := rig.StartRedis(t, rig.RedisOptions{Config: config})
	return server, open(t, redis.Config{URL: server.URL()})
}

func increment() engine.Txn {
	return engine.Txn{ID: rand.Text(), Writes: []engine.Write{engine.Increment{Key: "h", Field: "n", By: 1}}}
}

func replicated() engine.Txn {
	txn := increment()
	txn.Replicated = true
	return txn
}

func commit(t *testing.T, e *redis.Engine, txn engine.Txn) engine.Outcome {
	t.Helper()
	outcome, err := e.Commit(t.Context(), txn)
	if err != nil || !outcome.Applied {
		t.Errorf("commit: %+v, %v", outcome, err)
	}
	return outcome
}

// insist sends a transaction until it is applied, as the store does.
func insist(t *testing.T, e *redis.Engine, txn engine.Txn) {
	t.Helper()
	rig.Eventually(t, "a commit", func() bool {
		_, err := e.Commit(t.Context(), txn)
		if err != nil && !errors.Is(err, engine.ErrUnavailable) {
			t.Fatalf("got %v, want ErrUnavailable", err)
		}
		return err == nil
	})
}

func expectFailure(t *testing.T, e *redis.Engine, txn engine.Txn, want error) {
	t.Helper()
	if _, err := e.Commit(t.Context(), txn); !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func expectCount(t *testing.T, e *redis.Engine, want int) {
	t.Helper()
	reading, err := e.Read(t.Context(), engine.Hash{Key: "h"})
	if err != nil {
		t.Fatal(err)
	}
	if got := reading.Answers[0].Fields["n"]; got != strconv.Itoa(want) {
		t.Errorf("the count is %q, want %d", got, want)
	}
}

func statistic(t *testing.T, server *rig.Redis, name string) int {
	t.Helper()
	_, rest, _ := strings.Cut(server.Do("INFO"), "\n"+name+":")
	n, err := strconv.Atoi(strings.Fields(rest)[0])
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestKeysShareAHashTag(t *testing.T) {
	server, e := start(t)
	commit(t, e, increment())
	keys := strings.Fields(strings.Trim(server.Do("KEYS", "*"), "[]"))
	if slices.Sort(keys); !slices.Equal(keys, []string{"{agentfleet}/clock", "{agentfleet}/replays", "{agentfleet}:h"}) {
		t.Errorf("the keys are %q", keys)
	}
}

func TestConcurrentCallsShareAPipeline(t *testing.T) {
	const count = 400
	server, e := start(t)
	before := statistic(t, server, "total_reads_processed")
	var ready, callers sync.WaitGroup
	ready.Add(count)
	for range count {
		callers.Go(func() {
			ready.Done()
			ready.Wait()
			commit(t, e, increment())
		})
	}
	callers.Wait()
	if reads := statistic(t, server, "total_reads_processed") - before; reads > count/2 {
		t.Errorf("%d commits reached Redis in %d pieces", count, reads)
	}
	expectCount(t, e, count)
}

func TestALostReplyRepeatsNothing(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t, rig.RedisOptions{})
	proxy := rig.StartProxy(t, server.Address)
	e := open(t, redis.Config{URL: server.URLThrough(proxy)})
	commit(t, e, engine.Txn{ID: "line", Writes: []engine.Write{engine.Add{Key: "line", Member: "a"}, engine.Add{Key: "line", Member: "b"}}})

	txn := increment()
	txn.Writes = append(txn.Writes, engine.Move{From: "line", To: "taken", Limit: 1})
	proxy.DropReply(txn.ID)
	if moved := commit(t, e, txn).Moved; !slices.Equal(moved, []string{"a"}) || proxy.Dropped() != 1 {
		t.Errorf("moved %q after %d lost replies", moved, proxy.Dropped())
	}
	expectCount(t, e, 1)
}

func TestReplayRecordsAgeOnlyWhileRedisWorks(t *testing.T) {
	server, e := start(t)
	pass := func(workingSeconds int) {
		server.Do("HSET", "{agentfleet}/replays", "ticked-at", 0, "ticks", workingSeconds)
		commit(t, e, engine.Txn{ID: rand.Text()})
	}
	kept, forgotten := increment(), increment()
	commit(t, e, kept)
	commit(t, e, forgotten)

	pass(0) // the last commit was in 1970
	pass(121)
	commit(t, e, kept)
	expectCount(t, e, 2)

	pass(121)
	commit(t, e, forgotten)
	expectCount(t, e, 3)
}

func TestRestart(t *testing.T) {
	server, e := start(t)
	first, second := increment(), increment()
	commit(t, e, first)
	server.Restart()
	commit(t, e, first)

	server.Kill()
	for range 50 {
		expectFailure(t, e, second, engine.ErrUnavailable)
	}
	server.Restart()
	commit(t, e, second) // at the first try, however many have failed
	server.Do("SCRIPT", "FLUSH")
	expectCount(t, e, 2)
}

func TestFreeze(t *testing.T) {
	server, e := start(t)
	txn := increment()
	server.Freeze()
	expectFailure(t, e, txn, engine.ErrUnavailable)
	server.Thaw()
	commit(t, e, txn)
	expectCount(t, e, 1)
}

func TestCloseDoesNotWaitForAFrozenServer(t *testing.T) {
	server, e := start(t)
	server.Freeze()
	failed := make(chan error)
	go func() {
		_, err := e.Commit(t.Context(), increment())
		failed <- err
	}()
	e.Close()
	if err := <-failed; err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v", err)
	}
}

func TestMemoryRunsShort(t *testing.T) {
	server, e := start(t)
	accepted, refused := increment(), increment()
	accepted.NewWork, refused.NewWork = true, true
	commit(t, e, accepted)
	commit(t, e, engine.Txn{ID: "ballast", Writes: []engine.Write{engine.Append{Key: "ballast", Item: strings.Repeat("x", 8<<20)}}})

	server.Do("CLIENT", "KILL", "TYPE", "normal") // frees the buffer that received the large value
	server.Do("CONFIG", "SET", "maxmemory", statistic(t, server, "used_memory")*11/10)
	expectFailure(t, e, refused, engine.ErrFull)
	commit(t, e, accepted)
	commit(t, e, increment())

	server.Do("CONFIG", "SET", "maxmemory", "6mb")
	expectFailure(t, e, increment(), engine.ErrUnavailable)
	expectFailure(t, e, increment(), engine.ErrNoRoom)
	expectCount(t, e, 2)
	retention := increment()
	retention.Writes, retention.FreesSpace = append(retention.Writes, engine.Delete{Key: "ballast"}), true
	commit(t, open(t, redis.Config{URL: server.URL()}), retention)
	insist(t, e, increment())
	expectCount(t, e, 4)
}

func TestReplicatedCommitsWaitForAReplica(t *testing.T) {
	server, e := start(t)
	commit(t, e, replicated())

	replica := server.StartReplica()
	replica.Freeze()
	txn := replicated()
	expectFailure(t, e, txn, engine.ErrUnavailable)
	server.Do("CLIENT", "KILL", "TYPE", "normal")
	expectFailure(t, e, txn, engine.ErrUnavailable) // a replay on a new connection waits too
	commit(t, e, increment())

	replica.Thaw()
	insist(t, e, txn)
	if got := replica.Do("HGET", "{agentfleet}:h", "n"); got != "3" {
		t.Errorf("the replica has %s, want 3", got)
	}
	replica.Kill()
	insist(t, e, replicated())
}

func TestADemotedPrimaryIsWaitedOut(t *testing.T) {
	server, e := start(t)
	replica := server.StartReplica()
	replica.Do("REPLICAOF", "NO", "ONE")
	host, port, _ := strings.Cut(replica.Address, ":")
	server.Do("REPLICAOF", host, port)
	txn := increment()
	expectFailure(t, e, txn, engine.ErrUnavailable)
	server.Do("REPLICAOF", "NO", "ONE")
	insist(t, e, txn)
	expectCount(t, e, 1)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	t.Run("the primary is killed", func(t *testing.T) {
		t.Parallel()
		certificates := rig.NewCertificates(t)
		group := rig.StartRedisGroup(t, rig.RedisOptions{Password: password, TLS: certificates})
		failOver(t, group, withTLS(group.URL(), certificates), group.Servers[0].Kill)
	})
	t.Run("the primary and a Sentinel freeze together", func(t *testing.T) {
		t.Parallel()
		group := rig.StartRedisGroup(t, rig.RedisOptions{})
		failOver(t, group, redis.Config{URL: group.URL()}, func() {
			group.Servers[0].Freeze()
			group.Sentinels[0].Freeze()
		})
	})
}

func TestAPrimaryWithNoReplicaNeedsMostSentinels(t *testing.T) {
	t.Parallel()
	group := rig.StartRedisGroup(t, rig.RedisOptions{})
	e := open(t, redis.Config{URL: group.URL()})
	group.Servers[1].Kill()
	group.Sentinels[0].Kill()
	insist(t, e, replicated())

	group.Sentinels[1].Kill()
	rig.Eventually(t, "a refusal", func() bool {
		_, err := e.Read(t.Context(), engine.Size{Key: "s"})
		return errors.Is(err, engine.ErrUnavailable) && strings.Contains(err.Error(), "most Sentinels")
	})
	group.Sentinels[1].Restart()
	insist(t, e, replicated())
}

// A mark from the future is what a server inherits from a primary whose clock was ahead of its own.
func TestTheClockStepsBackOnlyPastEveryWait(t *testing.T) {
	server, e := start(t)
	now := func() time.Time {
		reading, err := e.Read(t.Context(), engine.Size{Key: "s"})
		rig.Must(t, err)
		return reading.Now
	}
	for lead, want := range map[time.Duration]time.Duration{time.Hour: time.Hour, 365 * 24 * time.Hour: 0, -time.Hour: 0} {
		start := time.Now().Truncate(time.Microsecond)
		server.Do("HSET", "{agentfleet}/clock", "server", start.Add(lead).UnixMicro(), "store", start.Add(lead).UnixMicro())
		first := now()
		commit(t, e, increment())
		if second := now(); first.Before(start.Add(want)) || !second.After(first) || second.After(time.Now().Add(want)) {
			t.Errorf("after a lead of %s at %s, the clock read %s and then %s", lead, start, first, second)
		}
	}
}

func failOver(t *testing.T, group *rig.RedisGroup, config redis.Config, fault func()) {
	t.Helper()
	e := open(t, config)
	confirmed := replicated()
	insist(t, e, confirmed)
	fault()
	insist(t, e, replicated())
	insist(t, e, confirmed)
	expectCount(t, e, 2)
	expectCount(t, open(t, config), 2)
	if got := group.Servers[1].Do("HGET", "{agentfleet}:h", "n"); got != "2" {
		t.Errorf("the new primary has %s, want 2", got)
	}
}
