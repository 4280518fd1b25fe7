package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// cachedSnapshots is far above the number of definitions in use at one time.
const cachedSnapshots = 64

// Snapshot returns the definitions as they were when work was submitted. The value is shared and must not be changed.
func (s *Store) Snapshot(ctx context.Context, hash string) (*protocol.Snapshot, error) {
	if snapshot, cached := s.snapshots.Get(hash); cached {
		return snapshot, nil
	}
	stored, _, err := s.DB.Hash(ctx, snapshotKey(hash), bodyField)
	if err != nil {
		return nil, err
	}
	snapshot := txn.Decode[*protocol.Snapshot](stored, bodyField)
	if stored.Err != nil {
		return nil, stored.Err
	}
	if snapshot == nil {
		return nil, fmt.Errorf("the definitions %s are missing from the store", hash)
	}
	s.snapshots.Add(hash, snapshot)
	return snapshot, nil
}

// useSnapshot counts one more use of a snapshot, and returns its hash. It stores the snapshot if no other work has.
func (s *Store) useSnapshot(ctx context.Context, c *change, snapshot *protocol.Snapshot) (string, error) {
	body := txn.Encode(c.Change, snapshot)
	sum := sha256.Sum256([]byte(body))
	hash := hex.EncodeToString(sum[:])
	key := snapshotKey(hash)
	f, _, err := s.DB.Hash(ctx, key, storedField)
	if f.Text(storedField) == "" {
		c.Set(key, bodyField, body)
		c.Set(key, storedField, "1")
	} else {
		c.Expect(key, storedField, "1")
	}
	c.Count(key, usesField, 1)
	return hash, err
}

// releaseSnapshot ends some uses of a snapshot, and deletes it if they were the last.
func (s *Store) releaseSnapshot(ctx context.Context, c *change, hash string, uses int64) error {
	key := snapshotKey(hash)
	f, _, err := s.DB.Hash(ctx, key, usesField)
	c.Expect(key, usesField, f.Text(usesField))
	if f.Int(usesField) > uses {
		c.Count(key, usesField, -uses)
	} else {
		c.Write(engine.Delete{Key: key})
	}
	return err
}
