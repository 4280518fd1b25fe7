package store

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/store/engine"
)

// Claim ties an idempotency key to the work that it started. The zero value claims nothing.
type Claim struct {
	Key string `json:"-"`
	// Request is a digest of what was asked for.
	Request string `json:"request"`
	Work    string `json:"work"`
}

// claim fails the change if the key has been claimed.
func (c *change) claim(claim Claim, work string) {
	if claim.Key == "" {
		return
	}
	name := claimName(claim.Key)
	claim.Work = work
	c.expect(claimKey(name), bodyField, "")
	c.set(claimKey(name), bodyField, encode(c, claim))
	c.index(claimsKey, name, c.now)
}

// Claimed returns the claim on a key. Its Work is empty if there is none.
func (s *Store) Claimed(ctx context.Context, key string) (Claim, error) {
	if key == "" {
		return Claim{}, nil
	}
	f, _, err := s.readHash(ctx, claimKey(claimName(key)), bodyField)
	claim := decode[Claim](f, bodyField)
	return claim, errors.Join(err, f.err)
}

// ExpireClaims frees up to limit keys that were claimed longer ago than life, and returns how many.
func (s *Store) ExpireClaims(ctx context.Context, life time.Duration, limit int) (int, error) {
	oldest := engine.Range{Key: claimsKey, Limit: limit}
	reading, err := s.read(ctx, oldest)
	if err != nil {
		return 0, err
	}
	cutoff := reading.Now.Add(-life).UnixMicro()
	var queries []engine.Query
	for _, member := range reading.Answers[0].Members {
		if member.Score < cutoff {
			queries = append(queries, engine.Score{Key: claimsKey, Member: member.Name}, engine.Hash{Key: claimKey(member.Name)})
		}
	}
	if len(queries) == 0 {
		return 0, nil
	}
	// Another dispatcher may have freed a key since, and a caller claimed it anew.
	if reading, err = s.read(ctx, queries...); err != nil {
		return 0, err
	}
	c, freed := newChange(reading.Now), 0
	for i := 0; i < len(queries); i += 2 {
		if still := reading.Answers[i].Members; len(still) > 0 && still[0].Score < cutoff {
			key := claimKey(still[0].Name)
			c.expect(key, bodyField, reading.Answers[i+1].Fields[bodyField])
			c.write(engine.Delete{Key: key})
			c.remove(claimsKey, still[0].Name)
			freed++
		}
	}
	if err = s.commit(ctx, c); errors.Is(err, ErrConflict) {
		return 0, nil
	}
	return freed, err
}
