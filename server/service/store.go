package service

import (
	"context"
	"io"

	"agentfleet/protocol"
)

// StoreFile is the embedded store, as far as its upkeep goes.
type StoreFile interface {
	Backup(ctx context.Context, to io.Writer) error
	Compact(ctx context.Context) (before, after int64, err error)
}

// Backup writes one state of the embedded store, while work goes on.
func (s *Service) Backup(ctx context.Context, who Principal, to io.Writer) error {
	if err := s.allowUpkeep(who, protocol.ErrRedisBackup); err != nil {
		return err
	}
	return s.config.StoreFile.Backup(ctx, to)
}

// Compact gives the embedded store's free space back to the disk, and leaves no deleted text in its file.
func (s *Service) Compact(ctx context.Context, who Principal) (sizes protocol.Compacted, err error) {
	if err := s.allowUpkeep(who, protocol.ErrRedisCompact); err != nil {
		return sizes, err
	}
	sizes.BytesBefore, sizes.BytesAfter, err = s.config.StoreFile.Compact(ctx)
	return sizes, err
}

func (s *Service) allowUpkeep(who Principal, onRedis error) error {
	switch err := who.Require(protocol.Admin); {
	case err != nil:
		return err
	case s.config.Shared:
		return onRedis
	case s.config.StoreFile == nil:
		return protocol.Refuse(protocol.NotFound, "this workspace has no store yet, since nothing has run in it")
	}
	return nil
}
