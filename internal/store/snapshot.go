package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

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

// useSnapshot stores a snapshot for one more batch or single run, and returns its hash.
func (c *change) useSnapshot(snapshot *protocol.Snapshot) string {
	body := txn.Encode(c.Change, snapshot)
	sum := sha256.Sum256([]byte(body))
	hash := hex.EncodeToString(sum[:])
	c.Set(snapshotKey(hash), bodyField, body)
	c.Count(snapshotKey(hash), usesField, 1)
	return hash
}
