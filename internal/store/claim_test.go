package store

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
)

func TestAKeyIsHeldUntilItExpiresAndThenLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		s, err := Open(ctx, memory.New())
		if err != nil {
			t.Fatal(err)
		}
		create := func(key string) error {
			return s.CreateRun(ctx, protocol.Run{ID: protocol.NewRunID()}, Submission{Snapshot: &protocol.Snapshot{}, Claim: Claim{Key: key}}, "", nil)
		}
		for _, key := range []string{"old\x00", "young"} {
			if first, second := create(key), create(key); first != nil || !errors.Is(second, ErrConflict) {
				t.Fatalf("got %v, and then %v", first, second)
			}
			<-time.After(time.Hour)
		}
		if freed, err := s.ExpireClaims(ctx, 90*time.Minute, 10); freed != 1 || err != nil {
			t.Fatalf("freed %d: %v", freed, err)
		}
		left, err := s.read(ctx, engine.Size{Key: claimsKey}, engine.Hash{Key: claimKey(claimName("old\x00"))})
		if err != nil || left.Answers[0].Size != 1 || len(left.Answers[1].Fields) > 0 {
			t.Errorf("left %+v: %v", left, err)
		}
		if old, young := create("old\x00"), create("young"); old != nil || !errors.Is(young, ErrConflict) {
			t.Errorf("got %v for the freed key and %v for the other", old, young)
		}
	})
}
