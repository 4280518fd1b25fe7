package idempotency

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func TestAKeyIsUsedUntilItExpiresAndThenLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, db := t.Context(), &txn.DB{Engine: memory.New()}
		use := func(key string) error {
			c := txn.NewChange(time.Now())
			Put(c, Record{Key: key, Request: "digest"}, "r-work")
			return db.Commit(ctx, c)
		}
		for _, key := range []string{"old\x00", "young"} {
			if first, second := use(key), use(key); first != nil || !errors.Is(second, txn.ErrConflict) {
				t.Fatalf("got %v, and then %v", first, second)
			}
			time.Sleep(time.Hour)
		}
		if record, err := Get(ctx, db, "", "young"); record != (Record{Request: "digest", Work: "r-work"}) || err != nil {
			t.Errorf("read %+v: %v", record, err)
		}
		if deleted, err := Expire(ctx, db, 90*time.Minute, 10); deleted != 1 || err != nil {
			t.Fatalf("deleted %d: %v", deleted, err)
		}
		left, err := db.Read(ctx, engine.Size{Key: indexKey}, engine.Hash{Key: hashKey(recordName("old\x00"))})
		if err != nil || left.Answers[0].Size != 1 || len(left.Answers[1].Fields) > 0 {
			t.Errorf("left %+v: %v", left, err)
		}
		if old, young := use("old\x00"), use("young"); old != nil || !errors.Is(young, txn.ErrConflict) {
			t.Errorf("got %v for the expired key and %v for the other", old, young)
		}
	})
}

func TestAMarkLastsForItsOwnLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = protocol.IdempotencyKeyLife
		ctx, db, c := t.Context(), &txn.DB{Engine: memory.New()}, txn.NewChange(time.Now())
		lasts := map[string]time.Duration{"short": day, "long": 3 * day, "endless": 100 * day}
		Mark(c, "short", time.Second)
		Mark(c, "long", 3*day)
		Mark(c, "endless", 0)
		if err := db.Commit(ctx, c); err != nil {
			t.Fatal(err)
		}
		for range 8 {
			time.Sleep(day/2 + time.Second)
			if _, err := Expire(ctx, db, day, 10); err != nil {
				t.Fatal(err)
			}
			for key, life := range lasts {
				if at, err := MarkedAt(ctx, db, key); at.IsZero() != (time.Since(c.Now) > life) || err != nil {
					t.Errorf("after %s the %s mark has the time %s: %v", time.Since(c.Now), key, at, err)
				}
			}
		}
	})
}
