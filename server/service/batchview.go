package service

import (
	"cmp"
	"context"

	"agentfleet/dispatcher"
	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service/writeback"
)

// GetBatch returns a batch as users see it, without its tickets.
func (s *Service) GetBatch(ctx context.Context, who Principal, id string) (protocol.BatchView, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return protocol.BatchView{}, err
	}
	return s.readBatch(ctx, id)
}

func (s *Service) readBatch(ctx context.Context, id string) (protocol.BatchView, error) {
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return protocol.BatchView{}, err
	}
	return batchView(batch), nil
}

// ListBatches returns a page of batches, newest first.
func (s *Service) ListBatches(ctx context.Context, who Principal, page protocol.Page) ([]protocol.BatchView, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	batches, err := s.store.LatestBatches(ctx, who.Scope(), page)
	views := make([]protocol.BatchView, len(batches))
	for i, batch := range batches {
		views[i] = batchView(batch)
	}
	return views, err
}

func batchView(batch *store.Batch) protocol.BatchView {
	state, counts, ended := flow.StateOfBatch(batch.Progress), batch.Counts, batch.EndedAt
	if state == flow.BatchCancelling {
		counts.Cancelled, counts.Pending = counts.Cancelled+counts.Pending, 0
	}
	if state == flow.BatchFinishing {
		ended = batch.Work.Now.UTC()
	}
	view := protocol.BatchView{
		Summary:   summary(batch.ID, state.Status(), batch.Origin, batch.Work, batch.Spend),
		Selection: batch.Selection, Concurrency: batch.Concurrency, Counts: counts, Changed: batch.Changed, Reused: batch.Reused,
	}
	view.Estimate, view.Redacted, view.EndedAt = batch.Estimate, batch.Redacted, ended
	view.Notices = append(view.OverrunNotices(), batch.Notices...)
	if state != flow.BatchCancelling {
		view.AwaitingApproval = batch.Work.Stalled
	}
	return view
}

// BatchTickets returns a page of a batch's tickets, in the order in which they were submitted.
func (s *Service) BatchTickets(ctx context.Context, who Principal, id string, page protocol.Page) ([]protocol.TicketView, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return nil, err
	}
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.store.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return nil, err
	}
	views, enums := []protocol.TicketView{}, enumVars(snapshot.Plan)
	for run, err := range s.store.TicketRuns(ctx, batch, page) {
		if err != nil {
			return nil, err
		}
		state, plan := dispatcher.StateOf(run), snapshot.Plan.Of(run.Run)
		vars, byModel := state.Vars(plan)
		view := protocol.TicketView{
			Key: run.Key, Title: run.Ticket.Title, URL: run.Ticket.URL, Run: run.ID, Status: runStatus(run),
			Output: state.RunOutput(plan), AgentSummary: state.AgentSummary(plan), Vars: vars, Error: run.State.Error, Cost: run.Spend().Cost,
			Planning: run.Ticket.Planning(), SkipReason: run.SkipReason,
		}
		if view.ReusedFrom = run.State.ReusedFrom; run.DryRun && !view.Reused() {
			view.Placeholders = byModel
		}
		if view.Status == protocol.Skipped && batch.Redacted.RestrictedTickets > 0 {
			view.SkipReason = cmp.Or(ticket.Restriction(*run.Ticket), view.SkipReason)
		}
		if batch.Changed {
			view.Changes = changesOf(run, view, enums)
		}
		view.Write, view.ToolFailures = writeback.StateOf(run, plan), state.ToolFailures(plan)
		views = append(views, view)
	}
	return views, nil
}
