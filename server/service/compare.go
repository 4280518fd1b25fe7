package service

import (
	"context"

	"agentfleet/dispatcher"
	"agentfleet/internal/evaluation"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// CompareBatches lists the tickets on which two batches' own answers differ.
func (s *Service) CompareBatches(ctx context.Context, who Principal, a, b string) (comparison protocol.BatchComparison, err error) {
	var first, second spool.List[evaluation.Result]
	defer first.Close()
	defer second.Close()
	enums := map[string]bool{}
	if comparison.A, err = s.readToCompare(ctx, who, a, &first, enums); err != nil {
		return comparison, err
	}
	if comparison.B, err = s.readToCompare(ctx, who, b, &second, enums); err != nil {
		return comparison, err
	}
	err = evaluation.Compare(&comparison, &first, &second, enums)
	return comparison, err
}

// readToCompare adds a batch's results to a list, and to enums the vars that the batch's schemas hold to a few values.
func (s *Service) readToCompare(
	ctx context.Context, who Principal, id string, results *spool.List[evaluation.Result], enums map[string]bool,
) (view protocol.BatchView, _ error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchBatch); err != nil {
		return view, err
	}
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return view, err
	}
	if batch.DryRun {
		return view, protocol.Refuse(protocol.Invalid, "%s is a dry run, so it has no answers to compare", id)
	}
	snapshot, err := s.store.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return view, err
	}
	for name, isEnum := range enumVars(snapshot.Plan) {
		enums[name] = enums[name] || isEnum
	}
	for run, err := range s.store.TicketRuns(ctx, batch, protocol.Page{Limit: batch.Counts.Total}) {
		if run == nil {
			return view, err
		}
		if status := run.State.Status; err == nil && (status.Answered() || status == protocol.Failed) {
			result := dispatcher.StateOf(run).Result(snapshot.Plan.Of(run.Run))
			results.Add(evaluation.Result{
				Key: run.Key, Title: result.Title, Run: run.ID, Fingerprint: ticket.Fingerprint(*run.Ticket), Status: status,
				Vars: result.Vars, Output: result.Output,
			})
		}
	}
	return batchView(batch), results.Err()
}
