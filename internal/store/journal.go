package store

import (
	"context"
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// SaveVerdict adds a person's word on a write to the transcript of an ended run's step, and returns it with its time.
func (s *Store) SaveVerdict(ctx context.Context, run *Run, step string, verdict protocol.Verdict) (protocol.Verdict, error) {
	c := newChange(run.Work.Now)
	c.Replicated, verdict.At = true, c.now
	// The revision lets only one of two answers, or of an answer and a retry, through.
	c.revise(run.ID, run.stored.text(revisionField))
	entry := protocol.Entry{Attempt: run.Steps[step].Attempts, Verdict: &verdict}
	c.write(engine.Append{Key: transcriptKey(JobID{Run: run.ID, Step: step}), Item: encode(c, entry)})
	return verdict, s.commit(ctx, c)
}

// ScannedWrites is Store.ScannedWrites for the leased step.
func (l *Lease) ScannedWrites(ctx context.Context) ([]protocol.ToolWrite, error) {
	return l.store.ScannedWrites(ctx, l.Run, l.Task.Step)
}

// ScannedWrites returns what a step last wrote in another scan of the same ticket, with the same content and
// definitions, however that scan ended. It is empty unless the run's batch reuses results.
func (s *Store) ScannedWrites(ctx context.Context, run protocol.Run, step string) ([]protocol.ToolWrite, error) {
	// The latest scan nearly always has the answer, so the runs are read a few at a time.
	const mostRuns, runsPerRead = 64, 4
	if !run.Scan.Reuses() {
		return nil, nil
	}
	ids, err := s.readRange(ctx, engine.Range{Key: ticketRunsKey(run.Key), Limit: mostRuns, Descending: true})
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
			case other.ID == run.ID, other.DryRun, scan == nil, scan.Subject != run.Scan.Subject, scan.Definitions != run.Scan.Definitions:
			case scan.Content != run.Scan.Content && other.CreatedAt.Before(run.CreatedAt):
				return nil, nil
			case scan.Content == run.Scan.Content:
				if writes, err := s.lastingWrites(ctx, other, step); err != nil || len(writes) > 0 {
					return writes, err
				}
			}
		}
	}
	return nil, nil
}

// lastingWrites lists what a step that has stopped wrote, or was spared from writing again. It leaves out the
// writes that also read, since those must run again to see what has changed.
func (s *Store) lastingWrites(ctx context.Context, run *Run, step string) ([]protocol.ToolWrite, error) {
	state, job := run.Steps[step], JobID{Run: run.ID, Step: step}
	if !state.Status.Ended() || state.Attempts == 0 || state.Attempts == 1 && state.Status == protocol.Completed && !state.Wrote {
		return nil, nil
	}
	if run.State.ReusedFrom.Run != "" {
		job.Run = run.State.ReusedFrom.Run
	}
	entries, err := s.Transcript(ctx, job)
	transcript := protocol.Transcript{Step: step, Entries: entries}
	writes := slices.DeleteFunc(append(transcript.Writes(), transcript.Replays()...), func(w protocol.ToolWrite) bool { return w.AlsoReads })
	for i := range writes {
		writes[i].Run = job.Run
	}
	return writes, err
}
