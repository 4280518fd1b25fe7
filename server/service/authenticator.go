package service

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/access"
	"agentfleet/protocol"
)

// SessionLife is how long a browser stays signed in.
const SessionLife = 7 * 24 * time.Hour

// Authenticator finds the principal for a token or a browser's session. Its methods return an Unauthorized refusal
// for a caller who is not known, and any other error if the store cannot say.
type Authenticator struct {
	// Store has people's tokens, and the sessions.
	Store *store.Store
	// Tokens are shared, and have the admin role. An empty token matches nothing.
	Tokens []string
	// ReadToken is shared, and has the viewer role in all teams, and no more even if it is also in Tokens.
	ReadToken string
}

// ByToken returns the principal of a caller who offers a token.
func (a Authenticator) ByToken(ctx context.Context, offered string) (Principal, error) {
	if role := a.sharedRole(offered, func(token string) string { return token }); role != "" {
		return Principal{Identity: protocol.Identity{Role: role}, Via: "an API caller"}, nil
	}
	if !protocol.IsPersonal(offered) {
		return Principal{}, protocol.ErrUnknownToken
	}
	return a.person(ctx, access.HashOf(offered))
}

// OpenSession signs a browser in with a token, and returns the session's id. The session ends when it expires, at
// EndSession, and when the token is revoked or changed.
func (a Authenticator) OpenSession(ctx context.Context, token string) (string, error) {
	who, err := a.ByToken(ctx, token)
	if err != nil {
		return "", err
	}
	id, session := rand.Text(), access.Session{Token: access.HashOf(token)}
	if who.User == "" {
		session = access.Session{Proof: sessionProof(token, id)}
	}
	return id, access.OpenSession(ctx, a.Store.DB, id, session, SessionLife)
}

// BySession returns the principal of a browser that offers the id of a session.
func (a Authenticator) BySession(ctx context.Context, id string) (Principal, error) {
	session, err := access.ReadSession(ctx, a.Store.DB, id)
	switch role := a.sharedRole(session.Proof, func(token string) string { return sessionProof(token, id) }); {
	case err != nil:
		return Principal{}, err
	case role != "":
		return Principal{Identity: protocol.Identity{Role: role}, Via: ViaPages}, nil
	case session.Token == "":
		return Principal{}, protocol.ErrUnknownToken
	}
	return a.person(ctx, session.Token)
}

// EndSession signs a browser out, on every dispatcher.
func (a Authenticator) EndSession(ctx context.Context, id string) error {
	return access.EndSession(ctx, a.Store.DB, id)
}

func (a Authenticator) person(ctx context.Context, hash access.Hash) (Principal, error) {
	switch token, err := access.Token(ctx, a.Store.DB, hash); {
	case err != nil:
		return Principal{}, err
	case token.Name == "":
		return Principal{}, protocol.Refuse(protocol.Unauthorized, "the token has been revoked, is mistyped or belongs to another fleet; ask an admin for a new one")
	case token.Expired:
		return Principal{}, protocol.Refuse(protocol.Unauthorized,
			"the token of %s expired on %s UTC; ask an admin for a new one", token.Name, token.ExpiresAt.UTC().Format("2 Jan 2006 at 15:04"))
	default:
		return Principal{Identity: protocol.Identity{Owner: protocol.Owner{User: token.Name, Team: token.Team}, Role: token.Role}}, nil
	}
}

// sessionProof needs the session's id, which the store does not have. So a copy of the store is no help in guessing
// a shared token, which a person may have chosen.
func sessionProof(token, id string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(id))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// sharedRole finds the shared token whose proof was offered. It compares digests, so that the time taken reveals
// nothing about a token, not even its length.
func (a Authenticator) sharedRole(offered string, proof func(token string) string) protocol.Role {
	digest := sha256.Sum256([]byte(offered))
	matches := func(token string) bool {
		wanted := sha256.Sum256([]byte(proof(token)))
		return token != "" && hmac.Equal(digest[:], wanted[:])
	}
	switch {
	case matches(a.ReadToken):
		return protocol.Viewer
	case slices.ContainsFunc(a.Tokens, matches):
		return protocol.Admin
	}
	return ""
}
