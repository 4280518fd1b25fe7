package service

import (
	"context"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// OpenWrites returns a page of the writes that are still to be applied or rejected, oldest first.
func (s *Service) OpenWrites(ctx context.Context, who Principal, page protocol.Page) ([]protocol.Write, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	return s.writer.Open(ctx, who.Scope(), page)
}

// RunWrites returns a run's writes: that of its change, and that to its ticket.
func (s *Service) RunWrites(ctx context.Context, who Principal, id string) ([]protocol.Write, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return nil, err
	}
	run, err := s.store.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.writer.Writes(ctx, run)
}

// Diff returns a run's change with its diff, whether or not the change is staged. It has no files if the run changed none.
func (s *Service) Diff(ctx context.Context, who Principal, id string) (view protocol.ChangeView, err error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return view, err
	}
	err = txn.Retrying(func() error {
		stored, err := s.store.Run(ctx, id)
		if err != nil {
			return err
		}
		run, err := s.runView(ctx, stored)
		if err != nil {
			return err
		}
		if run.Change == nil {
			view = protocol.ChangeView{Run: id, Key: run.Key, Change: protocol.Change{Files: []protocol.ChangedFile{}}}
			return nil
		}
		edit, err := s.store.Edit(ctx, stored)
		if view = *run.Change; err == nil && edit.Tree != view.Tree {
			return txn.ErrConflict
		}
		view.Diff = edit.Patch.Diff
		return err
	})
	return view, err
}

// BatchWrites returns the writes of a page of a batch's tickets, whatever their status.
func (s *Service) BatchWrites(ctx context.Context, who Principal, id string, page protocol.Page) (all []protocol.Write, _ error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return nil, err
	}
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	for run, err := range s.store.TicketRuns(ctx, batch, page) {
		if run == nil {
			return nil, err
		} else if err != nil {
			// A damaged run's write cannot be applied, and the batch's report names the run.
			continue
		}
		writes, err := s.writer.Writes(ctx, run)
		if err != nil {
			return nil, err
		}
		all = append(all, writes...)
	}
	return all, nil
}

// ApplyWrite posts a run's write with this process's credentials.
func (s *Service) ApplyWrite(ctx context.Context, who Principal, id string, decision protocol.WriteDecision) (protocol.Applied, error) {
	if err := s.allow(ctx, who, protocol.Approver, id, protocol.NoSuchRun); err != nil {
		return protocol.Applied{}, err
	}
	if err := s.sign(ctx, who, &decision.By); err != nil {
		return protocol.Applied{}, err
	}
	return s.writer.Apply(ctx, id, decision)
}

// RejectWrite rejects a run's write.
func (s *Service) RejectWrite(ctx context.Context, who Principal, id string, decision protocol.WriteDecision) (protocol.Write, error) {
	if err := s.allow(ctx, who, protocol.Approver, id, protocol.NoSuchRun); err != nil {
		return protocol.Write{}, err
	}
	if err := s.sign(ctx, who, &decision.By); err != nil {
		return protocol.Write{}, err
	}
	return s.writer.Reject(ctx, id, decision)
}
