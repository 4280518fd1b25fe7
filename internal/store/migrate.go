package store

import (
	"context"
	"fmt"
	"slices"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// migrate brings the store to this release's format, and refuses a store in a later one. The format is raised last, and
// each step can be repeated, so a process may die at any point and several may migrate at once.
func (s *Store) migrate(ctx context.Context) error {
	fleet, now, err := s.DB.Hash(ctx, txn.FleetKey, txn.FormatField)
	switch format := fleet.Int(txn.FormatField); {
	case err != nil || format == protocol.Version:
		return err
	case format > protocol.Version:
		return fmt.Errorf("the store is in format %d, and this agentfleet reads up to format %d; upgrade agentfleet",
			format, protocol.Version)
	case format > 0:
		if err := s.migrateTo3(ctx); err != nil {
			return fmt.Errorf("migrate the store from format %d: %w", format, err)
		}
	}
	c := txn.NewChange(now)
	c.Expect(txn.FleetKey, txn.FormatField, fleet.Text(txn.FormatField))
	c.SetInt(txn.FleetKey, txn.FormatField, protocol.Version)
	return s.DB.Commit(ctx, c)
}

// migrateTo3 leaves one staged write in each series, and compresses the batches' data. Copied results stay as they are.
func (s *Store) migrateTo3(ctx context.Context) error {
	staged, err := s.DB.Members(ctx, engine.Range{Key: stagedKey, Limit: txn.All})
	if err != nil {
		return err
	}
	for names := range slices.Chunk(staged, chunkTickets) {
		if err := txn.Retrying(func() error { return s.keepNewest(ctx, names) }); err != nil {
			return err
		}
	}
	batches, err := s.DB.Members(ctx, engine.Range{Key: batchesKey, Limit: txn.All})
	for i := 0; err == nil && i < len(batches); i++ {
		err = batchdata.Compress(ctx, s.DB, batches[i])
	}
	return err
}

func (s *Store) keepNewest(ctx context.Context, names []string) error {
	begun, err := s.DB.Begin(ctx)
	if err != nil {
		return err
	}
	writes, err := s.readStaged(ctx, names)
	if err != nil {
		return err
	}
	c := &change{Change: begun}
	if err := s.replaceOlder(ctx, c, writes); err != nil {
		return err
	}
	return s.commit(ctx, c)
}
