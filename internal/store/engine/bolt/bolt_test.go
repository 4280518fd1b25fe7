package bolt

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"agentfleet/internal/store/engine"
)

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "state", "store.db") }

func open(t *testing.T, path string) *Engine {
	t.Helper()
	e, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func increment() engine.Txn {
	return engine.Txn{ID: rand.Text(), Writes: []engine.Write{engine.Increment{Key: "h", Field: "n", By: 1}}}
}

func commitOrFail(t *testing.T, e *Engine, txn engine.Txn) {
	t.Helper()
	if outcome, err := e.Commit(t.Context(), txn); err != nil || !outcome.Applied {
		t.Errorf("commit: %+v, %v", outcome, err)
	}
}

func expectCount(t *testing.T, e *Engine, want string) {
	t.Helper()
	reading, err := e.Read(t.Context(), engine.Hash{Key: "h"})
	must(t, err)
	if got := reading.Answers[0].Fields["n"]; got != want {
		t.Errorf("the count is %q, want %q", got, want)
	}
}

func TestOneProcessAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, start := newPath(t), time.Now()
		first := open(t, path)
		commitOrFail(t, first, increment())
		if _, err := Open(path); !errors.Is(err, ErrLocked) || time.Since(start) > 0 {
			t.Fatalf("got %v after %s, want ErrLocked with no wait", err, time.Since(start))
		}
		must(t, first.Close())
		if _, err := first.Commit(t.Context(), increment()); !errors.Is(err, errClosed) {
			t.Errorf("a commit after Close gave %v", err)
		}
		expectCount(t, open(t, path), "1")
	})
}

func TestAFileThatIsNotAStoreIsLeftAlone(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "store.db"), strings.Repeat("not a store\n", 2000)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "restore it from a backup") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); string(after) != content {
		t.Error("the file was changed")
	}
}

func TestWaitingCommitsShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := open(t, newPath(t))
		release := make(chan struct{})
		e.space = func() (space, error) { // holds the writer in the first commit
			<-release
			return space{}, nil
		}
		first := increment()
		first.NewWork = true
		var callers sync.WaitGroup
		callers.Go(func() { commitOrFail(t, e, first) })
		synctest.Wait()
		for range 99 {
			callers.Go(func() { commitOrFail(t, e, increment()) })
		}
		synctest.Wait()
		before, start := version(t, e), time.Now()
		close(release)
		callers.Wait()
		if syncs := version(t, e) - before; syncs != 2 || time.Since(start) > 0 {
			t.Errorf("100 commits took %d syncs and waited %s, want 2 and no wait", syncs, time.Since(start))
		}
		expectCount(t, e, "100")
	})
}

func version(t *testing.T, e *Engine) int {
	t.Helper()
	tx, err := e.file.Load().Begin(false)
	must(t, err)
	defer func() { must(t, tx.Rollback()) }()
	return tx.ID()
}

func TestNewWorkIsRefusedFirst(t *testing.T) {
	e := open(t, newPath(t))
	accepted, refused := increment(), increment()
	accepted.NewWork, refused.NewWork = true, true
	commitOrFail(t, e, accepted)

	e.space = func() (space, error) { return space{total: 100 << 30, free: 10 << 20}, nil }
	if _, err := e.Commit(t.Context(), refused); !errors.Is(err, engine.ErrFull) {
		t.Errorf("got %v, want ErrFull", err)
	}
	commitOrFail(t, e, accepted)
	commitOrFail(t, e, increment())
	expectCount(t, e, "2")
}

func TestALargeValueIsNotRewrittenWithItsNeighbours(t *testing.T) {
	const large = 4 << 20
	e := open(t, newPath(t))
	commitOrFail(t, e, engine.Txn{ID: "large", Writes: []engine.Write{engine.Set{Key: "h", Field: "output", Value: strings.Repeat("x", large)}}})
	before := e.file.Load().Stats()
	commitOrFail(t, e, increment())
	if after := e.file.Load().Stats(); after.TxStats.GetPageAlloc()-before.TxStats.GetPageAlloc() > large/10 {
		t.Errorf("an increment wrote %d bytes", after.TxStats.GetPageAlloc()-before.TxStats.GetPageAlloc())
	}
}

func TestTheClockOutlivesBeingSetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, ahead := newPath(t), time.Now().Add(time.Hour)
		e := open(t, path)
		must(t, e.file.Load().Update(func(tx *bbolt.Tx) error {
			return tx.Bucket(metaBucket).Put(clockKey, binary.BigEndian.AppendUint64(nil, uint64(ahead.UnixNano())))
		}))
		must(t, e.Close())

		e = open(t, path)
		time.Sleep(16 * time.Second)
		commitOrFail(t, e, increment())
		must(t, e.Close())

		e = open(t, path)
		if got, want := e.clock.now(), ahead.Add(15*time.Second); !got.Equal(want) {
			t.Errorf("the clock says %v, want %v", got, want)
		}
		time.Sleep(17 * time.Hour)
		if got := e.clock.now(); !got.Equal(time.Now()) {
			t.Errorf("the clock says %v, want it back with the system's at %v", got, time.Now())
		}
	})
}

func TestAClockThatWasAYearAheadStepsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		e := open(t, path)
		must(t, e.file.Load().Update(func(tx *bbolt.Tx) error {
			return tx.Bucket(metaBucket).Put(clockKey, binary.BigEndian.AppendUint64(nil, uint64(time.Now().AddDate(1, 0, 0).UnixNano())))
		}))
		must(t, e.Close())
		if reading, err := open(t, path).Read(t.Context()); err != nil || !reading.Now.Equal(time.Now()) {
			t.Errorf("the clock says %v, want the system's %v: %v", reading.Now, time.Now(), err)
		}
	})
}

func TestATransactionFindsTheRowsBehindThePagesThatItEmptied(t *testing.T) {
	e := open(t, newPath(t))
	writes := []engine.Write{engine.Set{Key: "a", Field: "first"}, engine.Set{Key: "h", Field: "n", Value: "7"}}
	for range 200 {
		writes = append(writes, engine.Set{Key: "g", Field: rand.Text(), Value: strings.Repeat("x", 100)})
	}
	commitOrFail(t, e, engine.Txn{ID: "fill", Writes: writes})
	commitOrFail(t, e, engine.Txn{ID: "delete", Writes: []engine.Write{engine.Delete{Key: "g"}, engine.Delete{Key: "h"}}})
	expectCount(t, e, "")
}
