// Package rescan finds the writes that a step made in earlier scans of a ticket, so that a scan with --changed does
// not make them again.
package rescan

import (
	"cmp"
	"context"
	"slices"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// Writes returns what a step last wrote in another of the team's scans of the same ticket, with the same content and
// definitions, however that scan ended. It is empty unless the run's batch reuses results.
func Writes(ctx context.Context, s *store.Store, run protocol.Run, step string) ([]protocol.ToolWrite, error) {
	// The latest scan nearly always has the answer, so the runs are read a few at a time.
	const mostRuns, runsPerRead = 64, 4
	if !run.Scan.Reuses() {
		return nil, nil
	}
	ids, err := s.TicketRunIDs(ctx, run.Team, run.Key, mostRuns)
	if err != nil {
		return nil, err
	}
	for page := range slices.Chunk(ids, runsPerRead) {
		others, err := s.Runs(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			switch scan := other.Scan; {
			case other.ID == run.ID, other.Team != run.Team, other.DryRun, scan == nil, scan.Subject != run.Scan.Subject, scan.Definitions != run.Scan.Definitions:
			case scan.Content != run.Scan.Content && other.CreatedAt.Before(run.CreatedAt):
				return nil, nil
			case scan.Content == run.Scan.Content:
				if writes, err := lastingWrites(ctx, s, other, step); err != nil || len(writes) > 0 {
					return writes, err
				}
			}
		}
	}
	return nil, nil
}

// lastingWrites lists the writes that an ended step made or replayed. It leaves out the writes that also read,
// since those must run again to see what has changed.
func lastingWrites(ctx context.Context, s *store.Store, run *store.Run, step string) ([]protocol.ToolWrite, error) {
	state, job := run.Steps[step], store.JobID{Run: cmp.Or(run.State.ReusedFrom.Run, run.ID), Step: step}
	if !state.Status.Ended() || state.Attempts == 0 || state.Attempts == 1 && state.Status == protocol.Completed && !state.Wrote {
		return nil, nil
	}
	entries, err := s.Transcript(ctx, job)
	transcript := protocol.Transcript{Step: step, Entries: entries}
	writes := slices.DeleteFunc(append(transcript.Writes(), transcript.Replays()...), func(w protocol.ToolWrite) bool { return w.AlsoReads })
	for i := range writes {
		writes[i].Run = job.Run
	}
	return writes, err
}
