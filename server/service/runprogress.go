package service

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// RunProgress returns the Summary that GetRun would, and reads none of the run's outputs.
func (s *Service) RunProgress(ctx context.Context, who Principal, id string) (protocol.Summary, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return protocol.Summary{}, err
	}
	run, err := s.store.RunProgress(ctx, id)
	if err != nil {
		return protocol.Summary{}, err
	}
	snapshot, err := s.store.Snapshot(ctx, run.Snapshot)
	if err != nil {
		return protocol.Summary{}, err
	}
	return runSummary(run, snapshot.Plan.Of(run.Run), s.waits(ctx)), nil
}

func runSummary(run *store.Run, plan protocol.Plan, waits waits) protocol.Summary {
	view := summary(run.ID, runStatus(run), run.Origin, run.Work, run.Spend())
	view.InFlight, view.Estimate, view.Redacted, view.EndedAt = run.Busy(), run.Estimate, run.Redacted, run.State.EndedAt
	view.Notices, view.Saved, view.Waiting = append(view.OverrunNotices(), run.Notices...), run.Saved(), waits.ofRun(run, plan)
	return view
}
