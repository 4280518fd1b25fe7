package txn_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// faulty fails the next commits with an error. With applies set, a commit takes effect and only its reply is lost.
type faulty struct {
	engine.Engine
	failures int
	err      error
	applies  bool
}

func (f *faulty) Commit(ctx context.Context, change engine.Txn) (engine.Outcome, error) {
	if f.failures == 0 {
		return f.Engine.Commit(ctx, change)
	}
	if f.failures--; f.applies {
		if _, err := f.Engine.Commit(ctx, change); err != nil {
			return engine.Outcome{}, err
		}
	}
	return engine.Outcome{}, f.err
}

func increment() *txn.Change {
	c := txn.NewChange(time.Now())
	c.Count("key", "count", 1)
	return c
}

func count(t *testing.T, db *txn.DB) int64 {
	t.Helper()
	f, _, err := db.Hash(t.Context(), "key")
	must(t, err)
	return f.Int("count")
}

func TestConcurrentChangesThatRetryLoseNoUpdate(t *testing.T) {
	const writers = 20
	db := &txn.DB{Engine: memory.New()}
	var read, done sync.WaitGroup
	read.Add(writers)
	for range writers {
		// Every writer reads before any commits, so all but one meet a conflict.
		awaitOthers := sync.OnceFunc(func() { read.Done(); read.Wait() })
		done.Go(func() {
			if err := txn.Retrying(func() error {
				f, now, err := db.Hash(t.Context(), "key")
				awaitOthers()
				c := txn.NewChange(now)
				c.Expect("key", "count", f.Text("count"))
				c.SetInt("key", "count", f.Int("count")+1)
				return errors.Join(err, db.Commit(t.Context(), c))
			}); err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	if got := count(t, db); got != writers {
		t.Errorf("%d writers counted to %d", writers, got)
	}
}

func TestAChangeWhoseRepliesAreLostIsAppliedOnce(t *testing.T) {
	for name, patience := range map[string]time.Duration{"the caller waits": time.Minute, "the caller's context ends": txn.RetryGap / 2} {
		synctest.Test(t, func(t *testing.T) {
			db := &txn.DB{Engine: &faulty{Engine: memory.New(), failures: 3, err: engine.ErrUnavailable, applies: true}}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if err := db.Commit(ctx, increment()); err != nil || count(t, db) != 1 {
				t.Errorf("%s: the count is %d: %v", name, count(t, db), err)
			}
		})
	}
}

func TestAFullStoreRefusesAtOnceAndAnUnavailableOneAfterEightSeconds(t *testing.T) {
	for cause, want := range map[error]time.Duration{engine.ErrFull: 0, engine.ErrUnavailable: 8 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			db, start := &txn.DB{Engine: &faulty{Engine: memory.New(), failures: 1000, err: cause}}, time.Now()
			err := db.Commit(t.Context(), increment())
			if took := time.Since(start); !protocol.IsRefusal(err, protocol.Unavailable) || took.Truncate(time.Second) != want {
				t.Errorf("%q gave %v after %s", cause, err, took)
			}
		})
	}
}

func TestAChangeWithARecordThatCannotBeEncodedWritesNothing(t *testing.T) {
	db, c := &txn.DB{Engine: memory.New()}, increment()
	txn.SetJSON(c, "key", "record", json.RawMessage("{not JSON"))
	if err := db.Commit(t.Context(), c); err == nil || count(t, db) != 0 {
		t.Errorf("the count is %d: %v", count(t, db), err)
	}
}

func TestAnAbsentFieldIsZeroAndTheFirstDamagedFieldIsNamed(t *testing.T) {
	f := &txn.Fields{Values: map[string]string{"first": "{", "second": "{"}}
	if txn.Decode[*protocol.Pause](f, "absent") != nil || !f.Time("absent").IsZero() || f.Err != nil {
		t.Fatalf("an absent field is not zero: %v", f.Err)
	}
	txn.Decode[protocol.Pause](f, "first")
	txn.Decode[protocol.Pause](f, "second")
	if f.Err == nil || !strings.Contains(f.Err.Error(), "the stored first is damaged") {
		t.Errorf("got %v", f.Err)
	}
}

func TestAnOldMemberThatIsUsedAgainIsNoLongerListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &txn.DB{Engine: memory.New()}
		use := func(member string) {
			c := txn.NewChange(time.Now())
			c.Index("set", member, c.Now)
			must(t, db.Commit(t.Context(), c))
		}
		use("old")
		time.Sleep(time.Hour)
		use("new")
		old, err := db.Older(t.Context(), "set", time.Hour, 10)
		if err != nil || len(old) != 1 || old[0].Name != "old" {
			t.Fatalf("the old members are %v: %v", old, err)
		}
		_, _, err = db.Listed(t.Context(), "set", old[0], engine.Hash{Key: "old"})
		must(t, err)
		use("old")
		if _, _, err := db.Listed(t.Context(), "set", old[0], engine.Hash{Key: "old"}); !errors.Is(err, txn.ErrConflict) {
			t.Errorf("got %v", err)
		}
	})
}
