package chats_test

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/chats"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, db *txn.DB) *chats.Chat {
	t.Helper()
	id := protocol.NewChatID()
	must(t, chats.Create(t.Context(), db, protocol.Chat{ID: id}, protocol.Dollar, idempotency.Record{}))
	return read(t, db, id)
}

func read(t *testing.T, db *txn.DB, id string) *chats.Chat {
	t.Helper()
	chat, err := chats.Read(t.Context(), db, id)
	must(t, err)
	return chat
}

func openTurn(t *testing.T, db *txn.DB, chat *chats.Chat, turn protocol.Turn) error {
	c := txn.NewChange(time.Now())
	chats.OpenTurn(c, chat, turn, nil)
	return db.Commit(t.Context(), c)
}

func TestOfTwoMessagesAtOnceOnlyOneOpensATurn(t *testing.T) {
	db := &txn.DB{Engine: memory.New()}
	chat := create(t, db)
	must(t, openTurn(t, db, chat, protocol.Turn{Run: "first"}))
	if err := openTurn(t, db, chat, protocol.Turn{Run: "second"}); !errors.Is(err, txn.ErrConflict) {
		t.Errorf("the second turn gave %v", err)
	}
	if err := chats.SetCap(t.Context(), db, chat, 2*protocol.Dollar, ""); !errors.Is(err, txn.ErrConflict) {
		t.Errorf("setting the cap behind the open turn gave %v", err)
	}
	if chat = read(t, db, chat.ID); chat.Open != "first" || chat.Cap != protocol.Dollar {
		t.Errorf("the chat is %+v", chat)
	}
}

func TestATurnThatEndsJoinsTheHistoryAndReturnsTheCapAndTheSpend(t *testing.T) {
	db := &txn.DB{Engine: memory.New()}
	chat := create(t, db)
	for i, text := range []string{" Why\n is it slow? ", "And now?"} {
		turn := protocol.Turn{Run: strconv.Itoa(i), Text: text}
		must(t, openTurn(t, db, chat, turn))
		c := txn.NewChange(time.Now())
		chats.EndTurn(c, chat.ID, "", turn, 3*protocol.Dollar, chat.Spent+protocol.Dollar, nil)
		must(t, db.Commit(t.Context(), c))
		chat = read(t, db, chat.ID)
	}
	if chat.Title != "Why is it slow?" || chat.Open != "" || chat.Ended != 2 || chat.Cap != 3*protocol.Dollar || chat.Spent != 2*protocol.Dollar {
		t.Errorf("the chat is %+v", chat)
	}
	if turns, err := chats.Turns(t.Context(), db, chat.ID, 1, 2); err != nil || len(turns) != 1 || turns[0].Text != "And now?" {
		t.Errorf("the last turn is %+v: %v", turns, err)
	}
}

func TestRetentionCountsFromTheLastUseAndKeepsAChatWithAnOpenTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &txn.DB{Engine: memory.New()}
		idle, open, used := create(t, db), create(t, db), create(t, db)
		must(t, openTurn(t, db, open, protocol.Turn{Run: "run"}))
		time.Sleep(2 * time.Hour)
		must(t, chats.SetCap(t.Context(), db, read(t, db, used.ID), protocol.Dollar, ""))
		for _, want := range []int{1, 0} {
			if found, err := chats.Expire(t.Context(), db, time.Hour, 10); err != nil || found != want {
				t.Errorf("found %d, want %d: %v", found, want, err)
			}
		}
		if _, err := chats.Read(t.Context(), db, idle.ID); !protocol.IsRefusal(err, protocol.NotFound) {
			t.Errorf("reading the idle chat gave %v", err)
		}
		if left, err := chats.Latest(t.Context(), db, "", protocol.Page{Limit: 10}); err != nil || len(left) != 2 || left[0].ID != used.ID || left[1].ID != open.ID {
			t.Errorf("the chats left are %+v: %v", left, err)
		}
	})
}
