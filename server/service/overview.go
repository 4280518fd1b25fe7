package service

import (
	"context"
	"fmt"
	"io"

	"agentfleet/dispatcher"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/store"
	"agentfleet/internal/store/batchdata"
	"agentfleet/protocol"
)

// DescribeBatch is GetBatch with the batch's overview.
func (s *Service) DescribeBatch(ctx context.Context, who Principal, id string) (protocol.BatchView, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return protocol.BatchView{}, err
	}
	return s.describeBatch(ctx, id)
}

func (s *Service) describeBatch(ctx context.Context, id string) (protocol.BatchView, error) {
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return protocol.BatchView{}, err
	}
	view := s.waits(ctx).explain(batchView(batch), batch)
	if batch.AfterBatch != "" {
		view.Overview, err = s.overview(ctx, batch)
	}
	return view, err
}

// BatchFacts returns the JSON of a batch's facts, which grow with the batch. The reader is nil for a batch of format 1.
func (s *Service) BatchFacts(ctx context.Context, who Principal, id string) (io.Reader, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return nil, err
	}
	return batchdata.FactsJSON(ctx, s.store.DB, id)
}

// SpoolBatch reads all that a report needs of a batch. The caller closes the batch.
func (s *Service) SpoolBatch(ctx context.Context, who Principal, id string) (*spool.Batch, error) {
	view, err := s.DescribeBatch(ctx, who, id)
	if err != nil {
		return nil, err
	}
	batch := spool.BatchOf(view)
	facts, err := s.BatchFacts(ctx, who, id)
	if facts != nil {
		if err = batch.ReadFacts(facts); err != nil {
			err = fmt.Errorf("the stored facts are damaged: %w", err)
		}
	}
	if err == nil {
		err = batch.ReadTickets(store.RunsPerRead, func(page protocol.Page) ([]protocol.TicketView, error) { return s.BatchTickets(ctx, who, id, page) })
	}
	if err != nil {
		batch.Close()
		return nil, err
	}
	return batch, nil
}

func (s *Service) overview(ctx context.Context, batch *store.Batch) (*protocol.Overview, error) {
	view := &protocol.Overview{Status: protocol.Skipped, Vars: protocol.Vars{}}
	id := protocol.OverviewRunID(batch.ID)
	run, plan, err := s.overviewRun(ctx, batch.ID)
	if err != nil {
		if runs, _ := s.store.RunsToList(ctx, []string{id}); len(runs) == 1 && runs[0].Damage() != nil {
			view.Run, view.Status, view.Error = id, protocol.Failed, runs[0].Unreadable().Error
			return view, nil //nolint:nilerr // The view has the cause, and the tickets' results are still worth showing.
		}
		return nil, err
	}
	if run != nil {
		spend := run.Spend()
		view.Run, view.Cost, view.EstimatedCost = run.ID, spend.Cost, spend.EstimatedCost
	}
	// An overview that is due again was made from results that have since been retried, so its output is withheld.
	switch {
	case batch.Progress.OverviewDue && batch.Work.Lifecycle == protocol.WorkCancelled:
		view.Status = protocol.Cancelled
	case batch.Progress.OverviewDue:
		view.Status = protocol.Pending
	case run != nil:
		state := dispatcher.StateOf(run)
		view.Status, view.Output, view.Error, view.ReusedFrom = runStatus(run), state.RunOutput(plan), run.State.Error, run.State.ReusedFrom
		if view.Vars, view.Placeholders = state.Vars(plan); !run.DryRun || view.ReusedFrom.Run != "" {
			view.Placeholders = nil
		}
	}
	return view, nil
}

// overviewRun reads the run of a batch's after_batch steps, which is nil until they first start.
func (s *Service) overviewRun(ctx context.Context, batch string) (*store.Run, protocol.Plan, error) {
	run, plan, err := s.dispatcher.Load(ctx, protocol.OverviewRunID(batch))
	if protocol.IsRefusal(err, protocol.NotFound) {
		err = nil
	}
	return run, plan, err
}
