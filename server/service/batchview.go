package service

import (
	"context"
	"iter"

	"agentfleet/dispatcher"
	"agentfleet/dispatcher/flow"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service/writeback"
)

// runsPerRead keeps each read short, since the store serves no other request during a read.
const runsPerRead = 100

// GetBatch returns a batch as users see it, without its tickets.
func (s *Service) GetBatch(ctx context.Context, who Principal, id string) (protocol.BatchView, error) {
	if err := who.Require(ReadAccess); err != nil {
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
	if err := who.Require(ReadAccess); err != nil {
		return nil, err
	}
	batches, err := s.store.LatestBatches(ctx, page)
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
	view.AwaitingApproval = min(batch.Work.Stalled, counts.Pending)
	return view
}

// BatchTickets returns a page of a batch's tickets, in the order in which they were submitted.
func (s *Service) BatchTickets(ctx context.Context, who Principal, id string, page protocol.Page) ([]protocol.TicketView, error) {
	if err := who.Require(ReadAccess); err != nil {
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
	for run, err := range s.ticketRuns(ctx, batch, page) {
		if err != nil {
			return nil, err
		}
		state, plan := dispatcher.StateOf(run), snapshot.Plan.For(run.Attached)
		vars, byModel := state.Vars(plan)
		view := protocol.TicketView{
			Key: run.Key, Title: run.Ticket.Title, URL: run.Ticket.URL, Run: run.ID, Status: runStatus(run),
			Output: state.RunOutput(plan), AgentSummary: state.AgentSummary(plan), Vars: vars, Error: run.State.Error, Cost: run.Spend().Cost,
			Planning: run.Ticket.Planning(),
		}
		if view.ReusedFrom = run.State.ReusedFrom; run.DryRun && !view.Reused() {
			view.Placeholders = byModel
		}
		if view.Status == protocol.Skipped && batch.Redacted.RestrictedTickets > 0 {
			view.SkipReason = ticket.Restriction(*run.Ticket)
		}
		if batch.Changed {
			view.Changes = changesOf(run, view, enums)
		}
		view.Write, view.ToolFailures = writeback.StateOf(run, plan), state.ToolFailures(plan)
		views = append(views, view)
	}
	return views, nil
}

func (s *Service) ticketRuns(ctx context.Context, batch *store.Batch, page protocol.Page) iter.Seq2[*store.Run, error] {
	return func(yield func(*store.Run, error) bool) {
		done := min(page.Offset, batch.Counts.Total)
		for end := done + min(page.Limit, batch.Counts.Total-done); done < end; {
			var ids []string
			for done < end && len(ids) < runsPerRead {
				done++
				ids = append(ids, protocol.TicketRunID(batch.ID, done))
			}
			runs, err := s.store.Runs(ctx, ids)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range runs {
				if !yield(run, nil) {
					return
				}
			}
		}
	}
}
