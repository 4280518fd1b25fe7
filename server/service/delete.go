package service

import (
	"context"
	"strings"

	"agentfleet/internal/store"
	"agentfleet/internal/store/corrections"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// DeleteBatch deletes a batch that has ended, with its staged writes.
func (s *Service) DeleteBatch(ctx context.Context, who Principal, id string) (protocol.DeletedBatch, error) {
	if err := s.allow(ctx, who, protocol.Admin, id, protocol.NoSuchBatch); err != nil {
		return protocol.DeletedBatch{}, err
	}
	// A batch whose deletion was cut off is deleted too, though users no longer see it.
	batch, err := s.store.AnyBatch(ctx, id)
	switch {
	case !protocol.IsBatch(id), err == nil && !batch.Work.Lifecycle.Visible() && batch.Work.Lifecycle != protocol.WorkPurging:
		return protocol.DeletedBatch{}, protocol.NoSuchBatch(id)
	case err != nil:
		return protocol.DeletedBatch{}, err
	}
	if err := s.dispatcher.DeleteBatch(ctx, id); err != nil {
		return protocol.DeletedBatch{}, err
	}
	s.config.Log.Info("a batch was deleted", "batch", id, "by", who.User)
	kept, err := s.store.CountKept(ctx, id)
	return protocol.DeletedBatch{ID: id, Tickets: max(batch.Counts.Total, 0), Kept: kept}, err
}

// DeleteTicket deletes all that any team has stored about a ticket. It changes nothing in the tracker.
func (s *Service) DeleteTicket(ctx context.Context, who Principal, request protocol.TicketDeletion) (deleted protocol.DeletedTicket, _ error) {
	if err := who.Require(protocol.Admin); err != nil {
		return deleted, err
	}
	key := strings.TrimSpace(request.Key)
	if key == "" {
		return deleted, protocol.Refuse(protocol.Invalid, "give the key of the ticket to delete")
	}
	query := store.TicketQuery{Key: sameName(key)}
	if request.Project != nil {
		query.Project = sameName(*request.Project)
	}
	// A caller that stops waiting must not leave the ticket half deleted.
	ctx = context.WithoutCancel(ctx)
	if err := s.dispatcher.FinishDeleting(ctx); err != nil {
		return deleted, err
	}
	mentions, err := s.store.FindTicket(ctx, query)
	if err != nil {
		return deleted, err
	}
	if projects := ticket.Distinct(mentions.Projects); query.Project == nil && len(projects) > 1 {
		return deleted, protocol.Refuse(protocol.Invalid, "the projects %.200q each have a ticket %.80q; choose one with --project (in the API, project)", projects, key)
	}
	for _, batch := range mentions.Batches {
		if err := s.dispatcher.Conclude(ctx, batch); err != nil {
			return deleted, err
		}
	}
	if err := s.store.DeleteTicket(ctx, key, mentions); err != nil {
		return deleted, err
	}
	deleted = protocol.DeletedTicket{Key: key, Runs: len(mentions.Runs), Related: len(mentions.Neighbours), Batches: len(mentions.Batches)}
	if deleted.Corrections, err = corrections.Delete(ctx, s.store.DB, query); err != nil {
		return deleted, err
	}
	if deleted == (protocol.DeletedTicket{Key: key}) {
		return deleted, protocol.Refuse(protocol.NotFound, "nothing is stored about a ticket %.80q", key)
	}
	s.config.Log.Info("a ticket was deleted", "runs", deleted.Runs, "by", who.User)
	return deleted, nil
}

func sameName(name string) func(string) bool {
	folded := ticket.Fold(name)
	return func(other string) bool { return ticket.Fold(other) == folded }
}
