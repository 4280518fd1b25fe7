package store

import (
	"cmp"
	"context"
	"slices"

	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// RunProgress reads how far a run has got, for a watcher that asks several times a second. The run lacks all that can be
// large: its input, its ticket, its tasks, its results and its steps' states. A step that has a job counts as running.
func (s *Store) RunProgress(ctx context.Context, id string) (*Run, error) {
	f, _, err := s.DB.Hash(ctx, workKey(id), recordField)
	if err != nil {
		return nil, err
	}
	record := txn.Decode[protocol.Run](f, recordField)
	if record.ID == "" || !protocol.IsRun(id) {
		// The run is missing or damaged, or else it is a reference, which has ended and so is read only once.
		return s.Run(ctx, id)
	}
	snapshot, err := s.Snapshot(ctx, record.Snapshot)
	if err != nil {
		return nil, err
	}
	fields := slices.Concat(workQuery(id).Fields, ledger.Counters(), []string{recordField, stateField, stalledField, keptField})
	for step := range protocol.Walk(snapshot.Plan.Of(record).Steps) {
		fields = append(fields, jobField+step.Name)
	}
	f, now, err := s.DB.Hash(ctx, workKey(id), fields...)
	if err != nil {
		return nil, err
	}
	run := decodeRun(id, f, now)
	for step := range run.jobs {
		run.Steps[step] = protocol.StepState{Status: protocol.Running}
	}
	if err := cmp.Or(f.Err, s.readStandings(ctx, []*Run{run})); err != nil {
		return nil, err
	}
	if !run.Work.Lifecycle.Visible() {
		return nil, protocol.NoSuchRun(id)
	}
	return run, nil
}
