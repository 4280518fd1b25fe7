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
	return s.waits(ctx).explain(batchView(batch), batch), nil
}

// ListBatches returns a page of batches, newest first.
func (s *Service) ListBatches(ctx context.Context, who Principal, page protocol.Page) ([]protocol.BatchView, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	batches, err := s.store.LatestBatches(ctx, who.Scope(), page)
	views, waits := make([]protocol.BatchView, len(batches)), s.waits(ctx)
	for i, batch := range batches {
		views[i] = waits.explain(batchView(batch), batch)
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
		WasCancelled: batch.WasCancelled, Corrected: batch.Corrected,
	}
	view.Estimate, view.Redacted, view.EndedAt, view.Saved = batch.Estimate, batch.Redacted, ended, batch.Saved()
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
	views, enums, waits := []protocol.TicketView{}, enumVars(snapshot.Plan), s.waits(ctx)
	for run, err := range s.store.TicketRuns(ctx, batch, page) {
		if run == nil {
			return nil, err
		}
		if err != nil {
			lost := run.Unreadable()
			views = append(views, protocol.TicketView{
				Key: lost.Key, Title: lost.Title, Run: run.ID, Status: lost.Status, Vars: protocol.Vars{}, Error: lost.Error, Unreadable: true, Cost: run.Spend().Cost,
			})
			continue
		}
		state, plan := dispatcher.StateOf(run), snapshot.Plan.Of(run.Run)
		vars, byModel := state.Vars(plan)
		spend := run.Spend()
		view := protocol.TicketView{
			Key: run.Key, Title: run.Ticket.Title, URL: run.Ticket.URL, Run: run.ID, Status: runStatus(run),
			Output: state.RunOutput(plan), AgentSummary: state.AgentSummary(plan), Error: run.State.Error,
			Cost: spend.Cost, EstimatedCost: spend.EstimatedCost, Waiting: waits.ofRun(run, plan),
			Planning: run.Ticket.Planning(), SkipReason: run.SkipReason,
		}
		view.Vars, view.Corrections = run.Corrected(vars)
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

// StagedMark returns a number that changes when one of a batch's writes is posted or rejected, which changes nothing
// in the batch's own view. It takes one short read for a batch of any size. The writes of the team's other work
// change the number too.
func (s *Service) StagedMark(ctx context.Context, who Principal, id string) (int64, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return 0, err
	}
	team, err := s.teamOf(ctx, id)
	if err != nil {
		return 0, err
	}
	return s.store.CountStaged(ctx, team)
}
