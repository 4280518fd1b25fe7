package store

import (
	"context"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
)

// Backlog counts the batch's jobs that wait for a worker, and those that are in a backoff.
func (b *Batch) Backlog() (queued, inBackoff int64) {
	return b.stored.Int(jobsField + telemetry.StepQueued), b.stored.Int(jobsField + telemetry.StepBackoff)
}

// CountStaged counts the writes that StagedWrites lists for a team.
func (s *Store) CountStaged(ctx context.Context, team string) (int64, error) {
	reading, err := s.DB.Read(ctx, engine.Size{Key: txn.TeamKey(stagedKey, team)})
	if err != nil {
		return 0, err
	}
	return reading.Answers[0].Size, nil
}
