// Package chats stores chats. Each turn of a chat is a single run. The run starts with a copy of the chat's cap and
// spend, and the transaction that ends the run copies them back. So a chat's cap is enforced like any run's cap.
package chats

import (
	"context"
	"fmt"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// chatsKey is a sorted set of the chats by last use, and idleChatsKey of the chats with no open turn.
const (
	chatsKey     = "chats"
	idleChatsKey = "idle_chats"
)

// chatKey is the hash of a chat, and turnsKey is a list of its ended protocol.Turn.
func chatKey(id string) string  { return "chat:" + id }
func turnsKey(id string) string { return "turns:" + id }

// Fields of a chat's hash, beside its cap's account.
const (
	recordField    = "record"
	revisionField  = "revision"
	titleField     = "title"
	openTurnField  = "open"
	endedField     = "total"
	forgottenField = "forgotten"
	updatedField   = "updated"
	estimatedField = "estimated_cost"
)

// titleLength bounds a chat's title, in characters.
const titleLength = 80

// Chat is all that is stored about a chat except its ended turns. While a turn is open, its run has the
// present Cap and Spent.
type Chat struct {
	protocol.Chat
	Title      string
	Cap, Spent protocol.Money
	CapChanges []protocol.CapChange
	// Estimated sums the EstimatedCost of the turns that have ended.
	Estimated protocol.Money
	// Ended counts the turns that have ended, and Forgotten counts the oldest of them, which no longer fit a prompt.
	Ended, Forgotten int
	// Open is the run of the turn that has not ended, or empty.
	Open      string
	UpdatedAt time.Time

	revision string
	now      time.Time
}

// Create stores a chat with no turns.
func Create(ctx context.Context, db *txn.DB, chat protocol.Chat, maxCost protocol.Money, record idempotency.Record) error {
	key := chatKey(chat.ID)
	c, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	c.NewWork, c.Replicated = true, true
	chat.CreatedAt = c.Now.Truncate(time.Millisecond)
	c.Expect(key, revisionField, "")
	txn.SetJSON(c, key, recordField, chat)
	c.SetInt(key, accounts.CapField, int64(maxCost))
	idempotency.Put(c, record, chat.ID)
	touch(c, chat.ID, chat.Team, true)
	return db.Commit(ctx, c)
}

// touch records a use of a chat. Retention counts from the last use, and deletes only idle chats.
func touch(c *txn.Change, id, team string, idle bool) {
	c.Count(chatKey(id), revisionField, 1)
	c.SetTime(chatKey(id), updatedField, c.Now.Truncate(time.Millisecond))
	c.List(chatsKey, team, id, c.Now)
	if idle {
		c.Index(idleChatsKey, id, c.Now)
	} else {
		c.Remove(idleChatsKey, id)
	}
}

// Read reads one chat.
func Read(ctx context.Context, db *txn.DB, id string) (*Chat, error) {
	if protocol.IsChat(id) {
		if chats, err := readAll(ctx, db, []string{id}); err != nil {
			return nil, err
		} else if len(chats) > 0 {
			return chats[0], nil
		}
	}
	return nil, protocol.NoSuchChat(id)
}

// Team reads a chat's team. It is empty if there is no such chat.
func Team(ctx context.Context, db *txn.DB, id string) (string, error) {
	f, _, err := db.Hash(ctx, chatKey(id), recordField)
	return teamIn(f), err
}

func teamIn(f *txn.Fields) string { return txn.Decode[protocol.Chat](f, recordField).Team }

// Latest reads a page of a team's chats, the last used first.
func Latest(ctx context.Context, db *txn.DB, team string, page protocol.Page) ([]*Chat, error) {
	ids, err := db.Members(ctx, engine.Range{Key: txn.TeamKey(chatsKey, team), Offset: page.Offset, Limit: page.Limit, Descending: true})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return readAll(ctx, db, ids)
}

func readAll(ctx context.Context, db *txn.DB, ids []string) (chats []*Chat, _ error) {
	queries := make([]engine.Query, len(ids))
	for i, id := range ids {
		queries[i] = engine.Hash{Key: chatKey(id)}
	}
	reading, err := db.Read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	for _, answer := range reading.Answers {
		f := txn.FieldsOf(answer)
		chat := &Chat{
			Chat: txn.Decode[protocol.Chat](f, recordField), Title: f.Text(titleField), Open: f.Text(openTurnField),
			Cap: f.Money(accounts.CapField), Spent: f.Money(accounts.CapSpentField), CapChanges: accounts.CapChanges(f),
			Ended: int(f.Int(endedField)), Forgotten: int(f.Int(forgottenField)), Estimated: f.Money(estimatedField),
			UpdatedAt: f.Time(updatedField), revision: f.Text(revisionField), now: reading.Now,
		}
		if f.Err != nil {
			return nil, f.Err
		}
		if chat.ID != "" {
			chats = append(chats, chat)
		}
	}
	return chats, nil
}

// Turns reads a chat's ended turns, from one position up to another.
func Turns(ctx context.Context, db *txn.DB, chat string, from, to int) ([]protocol.Turn, error) {
	if from >= to {
		return nil, nil
	}
	reading, err := db.Read(ctx, engine.List{Key: turnsKey(chat), Start: from, Stop: to - 1})
	if err != nil {
		return nil, err
	}
	return txn.DecodeList[protocol.Turn](reading.Answers[0].Items)
}

// SetCap sets the cap of a chat that has no open turn.
func SetCap(ctx context.Context, db *txn.DB, chat *Chat, maxCost protocol.Money, by string) error {
	c := txn.NewChange(chat.now)
	c.Replicated = true
	c.Expect(chatKey(chat.ID), revisionField, chat.revision)
	accounts.ChangeCap(c, chatKey(chat.ID), chat.CapChanges, protocol.CapChange{From: chat.Cap, To: maxCost, By: by})
	touch(c, chat.ID, chat.Team, true)
	return db.Commit(ctx, c)
}

// OpenTurn makes a new run the open turn of a chat that has none.
func OpenTurn(c *txn.Change, chat *Chat, turn protocol.Turn, recall *protocol.Recall) {
	key := chatKey(chat.ID)
	c.Expect(key, revisionField, chat.revision)
	c.Set(key, openTurnField, turn.Run)
	if recall != nil {
		c.SetInt(key, forgottenField, int64(recall.From))
	}
	if chat.Title == "" {
		c.Set(key, titleField, strings.Join(strings.Fields(fmt.Sprintf("%.*s", titleLength, turn.Said())), " "))
	}
	touch(c, chat.ID, chat.Team, false)
}

// EndTurn adds a turn to a chat's history, and copies the cap and the spend back from the turn's run.
func EndTurn(c *txn.Change, id, team string, turn protocol.Turn, maxCost, spent protocol.Money, changes []protocol.CapChange) {
	key := chatKey(id)
	accounts.SetCapChanges(c, key, changes)
	c.SetInt(key, accounts.CapField, int64(maxCost))
	c.SetInt(key, accounts.CapSpentField, int64(spent))
	c.Unset(key, openTurnField)
	c.Count(key, endedField, 1)
	c.Count(key, estimatedField, int64(turn.EstimatedCost))
	c.Write(engine.Append{Key: turnsKey(id), Item: txn.Encode(c, turn)})
	touch(c, id, team, true)
}

// Expire deletes up to limit chats that have been idle for longer than retention, and returns how many it found.
func Expire(ctx context.Context, db *txn.DB, retention time.Duration, limit int) (int, error) {
	old, err := db.Older(ctx, idleChatsKey, retention, limit)
	for _, member := range old {
		id := member.Name
		f, now, failure := db.Listed(ctx, idleChatsKey, member, engine.Hash{Key: chatKey(id), Fields: []string{revisionField, recordField}})
		if failure == nil {
			c := txn.NewChange(now)
			c.Expect(chatKey(id), revisionField, f.Text(revisionField))
			c.Write(engine.Delete{Key: chatKey(id)}, engine.Delete{Key: turnsKey(id)})
			c.Unlist(chatsKey, teamIn(f), id)
			c.Remove(idleChatsKey, id)
			failure = db.Commit(ctx, c)
		}
		if txn.IgnoreConflict(failure) != nil {
			return 0, failure
		}
	}
	return len(old), err
}
