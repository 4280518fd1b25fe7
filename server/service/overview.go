package service

import (
	"context"

	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/store/batchdata"
	"agentfleet/protocol"
)

// DescribeBatch is GetBatch with the batch's facts and overview.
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
	if view.Facts, err = batchdata.Facts(ctx, s.store.DB, id); err != nil || batch.AfterBatch == "" {
		return view, err
	}
	view.Overview, err = s.overview(ctx, batch)
	return view, err
}

func (s *Service) overview(ctx context.Context, batch *store.Batch) (*protocol.Overview, error) {
	view := &protocol.Overview{Status: protocol.Skipped, Vars: protocol.Vars{}}
	run, plan, err := s.overviewRun(ctx, batch.ID)
	if err != nil {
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
