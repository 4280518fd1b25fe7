package access

import (
	"cmp"
	"context"
	"time"

	"agentfleet/internal/store/txn"
)

// sessionsKey is a hash of Session, by the Hash of the session's id. sessionEndsKey is a sorted set of those Hashes, by Until.
const (
	sessionsKey    = "sessions"
	sessionEndsKey = "session_ends"
)

// sweptSessions is how many expired sessions each sign-in deletes. Any number above one keeps up.
const sweptSessions = 20

// Session is a browser that has signed in. One of Token and Proof is set.
type Session struct {
	// Token is the person's token that opened the session.
	Token Hash `json:"token,omitempty"`
	// Proof ties the session to a shared token, which the store does not have.
	Proof string    `json:"proof,omitempty"`
	Until time.Time `json:"until"`
}

// OpenSession stores a session that lasts for life.
func OpenSession(ctx context.Context, db *txn.DB, id string, session Session, life time.Duration) error {
	old, err := db.Older(ctx, sessionEndsKey, 0, sweptSessions)
	if err != nil {
		return err
	}
	c, err := db.Begin(ctx)
	if err != nil {
		return err
	}
	for _, member := range old {
		deleteSession(c, member.Name)
	}
	session.Until = c.Now.Add(life)
	txn.SetJSON(c, sessionsKey, string(HashOf(id)), session)
	c.Index(sessionEndsKey, string(HashOf(id)), session.Until)
	return db.Commit(ctx, c)
}

// ReadSession returns the zero Session for an id that is unknown, has ended or has expired.
func ReadSession(ctx context.Context, db *txn.DB, id string) (Session, error) {
	f, now, err := db.Hash(ctx, sessionsKey, string(HashOf(id)))
	if session := txn.Decode[Session](f, string(HashOf(id))); now.Before(session.Until) {
		return session, nil
	}
	return Session{}, cmp.Or(err, f.Err)
}

// EndSession deletes a session, if there is one.
func EndSession(ctx context.Context, db *txn.DB, id string) error {
	c := txn.NewChange(time.Time{})
	c.Replicated = true
	deleteSession(c, string(HashOf(id)))
	return db.Commit(ctx, c)
}

func deleteSession(c *txn.Change, hash string) {
	c.Unset(sessionsKey, hash)
	c.Remove(sessionEndsKey, hash)
}
