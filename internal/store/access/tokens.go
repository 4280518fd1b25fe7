// Package access stores people's tokens and browsers' sessions. It keeps only their hashes, so a copy of the store
// lets nobody in. Nothing is cached, so revoking a token or ending a session acts at once in every process.
package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// tokensKey is a hash of protocol.TokenInfo, by the token's Hash. namesKey is a hash of those Hashes, by name in lower case.
const (
	tokensKey = "tokens"
	namesKey  = "token_names"
)

// Hash stands for a token or a session in the store. Both are 130 random bits, so a slow hash would add nothing.
type Hash string

// HashOf hashes a token or a session's id.
func HashOf(secret string) Hash { return Hash(fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))) }

// CreateToken stores a token under a name that no other token has. It fills in CreatedAt.
func CreateToken(ctx context.Context, db *txn.DB, info protocol.TokenInfo) (protocol.NewToken, error) {
	c, err := db.Begin(ctx)
	if err != nil {
		return protocol.NewToken{}, err
	}
	if info.CreatedAt = c.Now.Truncate(time.Second); expired(info, c.Now) {
		return protocol.NewToken{}, protocol.Refuse(protocol.Invalid, "the expiry, %s, has passed; give a later one", info.ExpiresAt.Format(time.RFC3339))
	}
	token, name := protocol.TokenPrefix+rand.Text(), strings.ToLower(info.Name)
	c.Replicated = true
	c.Expect(namesKey, name, "")
	c.Set(namesKey, name, string(HashOf(token)))
	txn.SetJSON(c, tokensKey, string(HashOf(token)), info)
	switch err := db.Commit(ctx, c); {
	case errors.Is(err, txn.ErrConflict):
		return protocol.NewToken{}, protocol.Refuse(protocol.Conflict,
			"there is a token named %q already; choose another name, or revoke that one first", info.Name)
	case err != nil:
		return protocol.NewToken{}, err
	}
	return protocol.NewToken{TokenInfo: info, Token: token}, nil
}

// Token reads the token with a hash. Its Name is empty if there is none.
func Token(ctx context.Context, db *txn.DB, hash Hash) (protocol.TokenInfo, error) {
	f, now, err := db.Hash(ctx, tokensKey, string(hash))
	info := decodeToken(f, string(hash), now)
	return info, cmp.Or(err, f.Err)
}

// Tokens reads all tokens, by team and name.
func Tokens(ctx context.Context, db *txn.DB) ([]protocol.TokenInfo, error) {
	f, now, err := db.Hash(ctx, tokensKey)
	all := []protocol.TokenInfo{}
	for hash := range f.Values {
		all = append(all, decodeToken(f, hash, now))
	}
	slices.SortFunc(all, func(a, b protocol.TokenInfo) int {
		return cmp.Or(cmp.Compare(a.Team, b.Team), cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)))
	})
	return all, cmp.Or(err, f.Err)
}

// RevokeToken deletes the token with a name, and returns it. Its Name is empty if there was none. The token's
// sessions end with it, since each names the token's hash.
func RevokeToken(ctx context.Context, db *txn.DB, name string) (info protocol.TokenInfo, err error) {
	name = strings.ToLower(name)
	err = txn.Retrying(func() error {
		names, now, err := db.Hash(ctx, namesKey, name)
		hash := names.Text(name)
		if info = (protocol.TokenInfo{}); err != nil || hash == "" {
			return err
		}
		if info, err = Token(ctx, db, Hash(hash)); err != nil {
			return err
		}
		c := txn.NewChange(now)
		c.Replicated = true
		c.Expect(namesKey, name, hash)
		c.Unset(namesKey, name)
		c.Unset(tokensKey, hash)
		return db.Commit(ctx, c)
	})
	return info, err
}

func decodeToken(f *txn.Fields, hash string, now time.Time) protocol.TokenInfo {
	info := txn.Decode[protocol.TokenInfo](f, hash)
	info.Expired = expired(info, now)
	return info
}

func expired(info protocol.TokenInfo, now time.Time) bool {
	return !info.ExpiresAt.IsZero() && !now.Before(info.ExpiresAt)
}
