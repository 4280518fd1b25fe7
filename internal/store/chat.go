package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// A chat lends its account to its open turn: the turn's run starts with the chat's cap and spend, and
// the transaction that ends the run hands them back. So the one cap is held as any run's is.

// titleLength bounds a chat's title, in characters.
const titleLength = 80

// Chat is all that is stored about a chat but its ended turns. While a turn is open, its run has the
// present Cap and Spent.
type Chat struct {
	protocol.Chat
	Title      string
	Cap, Spent protocol.Money
	// Ended counts the turns that have ended, and Forgotten the first of them that no longer fit a prompt.
	Ended, Forgotten int
	// Open is the run of the turn that has not ended, or empty.
	Open      string
	UpdatedAt time.Time

	revision string
	now      time.Time
}

// CreateChat stores a chat with no turns.
func (s *Store) CreateChat(ctx context.Context, chat protocol.Chat, maxCost protocol.Money) error {
	key := chatKey(chat.ID)
	_, now, err := s.readHash(ctx, key, revisionField)
	if err != nil {
		return err
	}
	c := newChange(now)
	c.NewWork, c.Replicated = true, true
	chat.CreatedAt = c.now.Truncate(time.Millisecond)
	c.expect(key, revisionField, "")
	c.set(key, recordField, encode(c, chat))
	c.setInt(key, capField, int64(maxCost))
	c.touchChat(chat.ID, true)
	return s.commit(ctx, c)
}

// touchChat records a use of a chat. Retention counts from the last, and spares one that is not idle.
func (c *change) touchChat(id string, idle bool) {
	c.count(chatKey(id), revisionField, 1)
	c.setInt(chatKey(id), updatedField, c.now.Truncate(time.Millisecond).UnixMicro())
	c.index(chatsKey, id, c.now)
	if idle {
		c.index(idleChatsKey, id, c.now)
	} else {
		c.remove(idleChatsKey, id)
	}
}

// Chat reads one chat.
func (s *Store) Chat(ctx context.Context, id string) (*Chat, error) {
	if protocol.IsChat(id) {
		if chats, err := s.chats(ctx, []string{id}); err != nil {
			return nil, err
		} else if len(chats) > 0 {
			return chats[0], nil
		}
	}
	return nil, protocol.Refuse(protocol.NotFound, "there is no chat %.40q; `agentfleet chat --list` shows those that exist", id)
}

// LatestChats reads a page of chats, the last used first.
func (s *Store) LatestChats(ctx context.Context, page protocol.Page) ([]*Chat, error) {
	ids, err := s.readRange(ctx, engine.Range{Key: chatsKey, Offset: page.Offset, Limit: page.Limit, Descending: true})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return s.chats(ctx, ids)
}

func (s *Store) chats(ctx context.Context, ids []string) (chats []*Chat, _ error) {
	queries := make([]engine.Query, len(ids))
	for i, id := range ids {
		queries[i] = engine.Hash{Key: chatKey(id)}
	}
	reading, err := s.read(ctx, queries...)
	if err != nil {
		return nil, err
	}
	for _, answer := range reading.Answers {
		f := fieldsOf(answer)
		chat := &Chat{
			Chat: decode[protocol.Chat](f, recordField), Title: f.text(titleField), Open: f.text(openTurnField),
			Cap: f.money(capField), Spent: f.money(capAccount + spentCounter),
			Ended: int(f.int(totalField)), Forgotten: int(f.int(forgottenField)),
			UpdatedAt: f.time(updatedField), revision: f.text(revisionField), now: reading.Now,
		}
		if f.err != nil {
			return nil, f.err
		}
		if chat.ID != "" {
			chats = append(chats, chat)
		}
	}
	return chats, nil
}

// Turns reads a chat's ended turns, from one position up to another.
func (s *Store) Turns(ctx context.Context, chat string, from, to int) ([]protocol.Turn, error) {
	if from >= to {
		return nil, nil
	}
	reading, err := s.read(ctx, engine.List{Key: turnsKey(chat), Start: from, Stop: to - 1})
	if err != nil {
		return nil, err
	}
	return decodeList[protocol.Turn](reading.Answers[0].Items)
}

// Recalled reads the earlier turns that open the conversation, if the run is a chat's.
func (l *Lease) Recalled(ctx context.Context) (turns []protocol.Turn, err error) {
	if recall := l.Run.Recall; recall != nil {
		err = l.persist(func() error {
			turns, err = l.store.Turns(ctx, l.Run.Chat, recall.From, recall.To)
			return err
		})
	}
	return turns, err
}

// SetChatCap sets the cap of a chat that has no open turn.
func (s *Store) SetChatCap(ctx context.Context, chat *Chat, maxCost protocol.Money) error {
	c := newChange(chat.now)
	c.Replicated = true
	c.expect(chatKey(chat.ID), revisionField, chat.revision)
	c.setInt(chatKey(chat.ID), capField, int64(maxCost))
	c.touchChat(chat.ID, true)
	return s.commit(ctx, c)
}

// openTurn makes a new run the open turn of a chat that has none.
func (c *change) openTurn(chat *Chat, run protocol.Run, input string) {
	key := chatKey(chat.ID)
	c.expect(key, revisionField, chat.revision)
	c.set(key, openTurnField, run.ID)
	c.setInt(workKey(run.ID), capAccount+spentCounter, int64(chat.Spent))
	if run.Recall != nil {
		c.setInt(key, forgottenField, int64(run.Recall.From))
	}
	if chat.Title == "" {
		said := (&Run{Run: run, Input: input}).Turn().Said()
		c.set(key, titleField, strings.Join(strings.Fields(fmt.Sprintf("%.*s", titleLength, said)), " "))
	}
	c.touchChat(chat.ID, false)
}

// Turn is a chat's run as a turn, without its answer.
func (r *Run) Turn() protocol.Turn {
	turn := protocol.Turn{Run: r.ID, Text: r.Input, Status: r.State.Status, At: r.CreatedAt}
	if r.Recall == nil {
		turn.Pipeline = r.Pipeline
	}
	return turn
}

// endTurn adds a run that ends to its chat's history. The same change drops all the run's jobs, which
// guards its spend and charges what they hold.
func (c *change) endTurn(run *Run, next Transition) {
	key, turn := chatKey(run.Chat), run.Turn()
	turn.Status, turn.Output, turn.Error = next.State.Status, next.Output, next.State.Error
	turn.Cost = run.Spend().Cost + run.Work.Held
	c.expect(workKey(run.ID), capField, run.stored.text(capField))
	c.setInt(key, capField, int64(run.Work.Cap))
	c.setInt(key, capAccount+spentCounter, int64(run.Work.Spent+run.Work.Held))
	c.unset(key, openTurnField)
	c.count(key, totalField, 1)
	c.write(engine.Append{Key: turnsKey(run.Chat), Item: encode(c, turn)})
	c.touchChat(run.Chat, true)
}

// expireChats deletes up to limit chats that have been idle since before cutoff.
func (s *Store) expireChats(ctx context.Context, cutoff time.Time, limit int) (found int, _ error) {
	ids, err := s.readRange(ctx, engine.Range{Key: idleChatsKey, Limit: limit})
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	chats, err := s.chats(ctx, ids)
	for _, chat := range chats {
		if chat.Open != "" || !chat.UpdatedAt.Before(cutoff) {
			continue
		}
		c := newChange(chat.now)
		c.expect(chatKey(chat.ID), revisionField, chat.revision)
		c.write(engine.Delete{Key: chatKey(chat.ID)}, engine.Delete{Key: turnsKey(chat.ID)})
		c.remove(chatsKey, chat.ID)
		c.remove(idleChatsKey, chat.ID)
		if err := s.commit(ctx, c); err != nil && !errors.Is(err, ErrConflict) {
			return found, err
		}
		found++
	}
	return found, err
}
