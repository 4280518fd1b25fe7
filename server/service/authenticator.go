package service

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SessionLife is how long a browser stays signed in.
const SessionLife = 7 * 24 * time.Hour

// Authenticator finds the principal for a token or a browser's session. An empty token matches nothing.
type Authenticator struct {
	// Tokens give full access.
	Tokens []string
	// ReadToken gives read access, and no more even if it is also in Tokens.
	ReadToken string
}

// ByToken returns the principal of a caller who offers a token. A shared token names no person.
func (a Authenticator) ByToken(offered string) Principal {
	return Principal{Name: "an API caller", Access: a.access(offered, func(token string) string { return token })}
}

// BySession returns the principal of a browser that offers a session from NewSession.
func (a Authenticator) BySession(offered string) Principal {
	who := Principal{Name: "the web pages"}
	end, _, _ := strings.Cut(offered, ".")
	if until, err := strconv.ParseInt(end, 10, 64); err == nil && time.Now().Unix() <= until {
		who.Access = a.access(offered, func(token string) string { return signSession(token, until) })
	}
	return who
}

// NewSession returns a session that has the access of a token. A session is its expiry time, signed with
// the token. Every process with that token therefore accepts the session, and changing the token ends it.
func NewSession(token string) string { return signSession(token, time.Now().Add(SessionLife).Unix()) }

func signSession(token string, until int64) string {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "agentfleet session until %d", until)
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil))
}

// access finds the token whose proof was offered. It compares digests, so that the time taken reveals
// nothing about a token, not even its length.
func (a Authenticator) access(offered string, proof func(token string) string) Access {
	digest := sha256.Sum256([]byte(offered))
	matches := func(token string) bool {
		wanted := sha256.Sum256([]byte(proof(token)))
		return token != "" && hmac.Equal(digest[:], wanted[:])
	}
	switch {
	case matches(a.ReadToken):
		return ReadAccess
	case slices.ContainsFunc(a.Tokens, matches):
		return FullAccess
	}
	return NoAccess
}
