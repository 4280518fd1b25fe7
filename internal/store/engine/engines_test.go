package engine_test

import (
	"crypto/rand"
	"path/filepath"
	"reflect"
	"testing"

	"agentfleet/e2e/rig"
	. "agentfleet/internal/store/engine" //nolint:revive // Nearly every line of the suite names an engine operation.
	"agentfleet/internal/store/engine/bolt"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/engine/redis"
)

// engines open an empty store of each kind.
var engines = []struct {
	name string
	open func(testing.TB) (Engine, error)
}{
	{"memory", func(testing.TB) (Engine, error) { return memory.New(), nil }},
	{"bolt", func(tb testing.TB) (Engine, error) { return bolt.Open(filepath.Join(tb.TempDir(), "store.db")) }},
	{"redis", func(tb testing.TB) (Engine, error) {
		return redis.Open(tb.Context(), redis.Config{URL: rig.StartRedis(tb, rig.RedisOptions{}).URL()})
	}},
}

// subject is an engine under test.
type subject struct {
	Engine
	testing.TB
}

func newSubject(tb testing.TB, open func(testing.TB) (Engine, error)) subject {
	tb.Helper()
	e, err := open(tb)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := e.Close(); err != nil {
			tb.Error(err)
		}
	})
	return subject{e, tb}
}

func onEveryEngine(t *testing.T, test func(s subject)) {
	t.Helper()
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(newSubject(t, e.open))
		})
	}
}

// commit gives the transaction an ID if it has none.
func (s subject) commit(txn Txn) Outcome {
	s.Helper()
	if txn.ID == "" {
		txn.ID = rand.Text()
	}
	outcome, err := s.Commit(s.Context(), txn)
	if err != nil {
		s.Errorf("commit: %v", err)
	}
	return outcome
}

func (s subject) write(writes ...Write) Outcome {
	s.Helper()
	outcome := s.commit(Txn{Writes: writes})
	if !outcome.Applied {
		s.Fatal("a transaction with no guards was not applied")
	}
	return outcome
}

func (s subject) ask(query Query) Answer {
	s.Helper()
	reading, err := s.Read(s.Context(), query)
	if err != nil {
		s.Fatalf("read %+v: %v", query, err)
	}
	return reading.Answers[0]
}

func (s subject) expect(query Query, want Answer) {
	s.Helper()
	if got := s.ask(query); !reflect.DeepEqual(got, want) {
		s.Errorf("%.200v\n got %.200v\nwant %.200v", query, got, want)
	}
}

// fields is the answer with these pairs of name and value.
func fields(pairs ...string) Answer {
	answer := Answer{Fields: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		answer.Fields[pairs[i]] = pairs[i+1]
	}
	return answer
}

func members(members ...Member) Answer { return Answer{Members: members} }

func items(items ...string) Answer { return Answer{Items: items} }
