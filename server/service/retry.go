package service

import (
	"context"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/dispatcher"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// RetryRun runs an ended run again from a step, keeping what came before it.
func (s *Service) RetryRun(ctx context.Context, who Principal, id string, request protocol.RetryRequest) error {
	if err := who.Require(FullAccess); err != nil {
		return err
	}
	run, plan, err := s.dispatcher.Load(ctx, id)
	if err != nil {
		return err
	}
	if run.Chat != "" {
		return protocol.Refuse(protocol.Conflict, "run %s is a turn of a chat; send its message again in: agentfleet chat %s", id, run.Chat)
	}
	if run.Batch != "" {
		if err := s.dispatcher.FinishCancelling(ctx, run.Batch); err != nil {
			return err
		}
		if run, plan, err = s.dispatcher.Load(ctx, id); err != nil {
			return err
		}
	}
	var repeated repeatedWrites
	if err := s.checkRetry(ctx, plan, run, request, &repeated); err != nil {
		return err
	}
	if err := repeated.refusal("run " + id); err != nil {
		return err
	}
	_, err = s.dispatcher.Reopen(ctx, run.Batch, []dispatcher.Candidate{{Run: id, Retries: run.State.Retries}}, request.From)
	return err
}

// RetryBatch runs tickets again from where they stopped, and returns how many. If the request has no keys,
// it retries the failed tickets, and also the cancelled tickets if the batch was ever cancelled.
func (s *Service) RetryBatch(ctx context.Context, who Principal, id string, request protocol.RetryRequest) (int, error) {
	if err := who.Require(FullAccess); err != nil {
		return 0, err
	}
	if request.From != "" {
		return 0, protocol.Refuse(protocol.Invalid, "a batch is retried where each ticket stopped; from is for one run")
	}
	if err := s.dispatcher.FinishCancelling(ctx, id); err != nil {
		return 0, err
	}
	chosen, err := s.choose(ctx, id, request)
	if err != nil || len(chosen) == 0 {
		return 0, err
	}
	return s.dispatcher.Reopen(ctx, id, chosen, "")
}

func (s *Service) choose(ctx context.Context, id string, request protocol.RetryRequest) ([]dispatcher.Candidate, error) {
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.store.Snapshot(ctx, batch.Snapshot)
	if err != nil {
		return nil, err
	}
	keys, missing := request.Keys, map[string]bool{}
	for _, key := range keys {
		missing[ticket.Fold(key)] = true
	}
	var chosen []dispatcher.Candidate
	var known []string
	var repeated repeatedWrites
	for run, err := range s.ticketRuns(ctx, batch, protocol.Page{Limit: batch.Counts.Total}) {
		if err != nil {
			return nil, err
		}
		status, key := run.State.Status, ticket.Fold(run.Key)
		known = append(known, run.Key)
		if !missing[key] && (len(keys) > 0 || status != protocol.Failed && (status != protocol.Cancelled || !batch.WasCancelled)) {
			continue
		}
		if err := s.checkRetry(ctx, snapshot.Plan.For(run.Attached), run, request, &repeated); err != nil {
			return nil, err
		}
		delete(missing, key)
		chosen = append(chosen, dispatcher.Candidate{Run: run.ID, Retries: run.State.Retries})
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return missing[ticket.Fold(key)] }); i >= 0 {
		return nil, protocol.Refuse(protocol.Invalid, "batch %s has no ticket %.80q%s", id, keys[i], suggest.Hint(keys[i], known))
	}
	return chosen, repeated.refusal("batch " + id)
}
