package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// RetryRun runs an ended run again from a step, keeping what came before it.
func (s *Service) RetryRun(ctx context.Context, who Principal, id string, request protocol.RetryRequest) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchRun); err != nil {
		return err
	}
	ctx, err := s.useKey(ctx, who, request.IdempotencyKey, id)
	if err != nil {
		return err
	}
	run, plan, err := s.dispatcher.Load(ctx, id)
	if err != nil {
		return err
	}
	if run.Chat != "" {
		return protocol.Refuse(protocol.Conflict, "run %s is a turn of a chat; send its message again in%s", id,
			protocol.Phrase{Full: ": agentfleet chat " + run.Chat, Page: " the chat"})
	}
	if run.Kept {
		return protocol.Refuse(protocol.Conflict, "the batch of run %s has been deleted; retry the ticket in a later batch", id)
	}
	if run.Batch != "" {
		if err := s.dispatcher.Conclude(ctx, run.Batch); err != nil {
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
	if run.Batch != "" && !run.AfterBatch {
		_, err = s.retryTickets(ctx, run.Batch, "run "+id, []dispatcher.Candidate{candidate(run)}, request, &repeated)
		return err
	}
	if err := repeated.refusal("run " + id); err != nil {
		return err
	}
	_, err = s.dispatcher.Reopen(ctx, run.Batch, []dispatcher.Candidate{candidate(run)}, request.From)
	return err
}

func candidate(run *store.Run) dispatcher.Candidate {
	return dispatcher.Candidate{Run: run.ID, Retries: run.State.Retries, OverviewIntents: run.Work.OverviewIntents}
}

// RetryBatch runs tickets again from where they stopped, and returns how many. If the request has no keys,
// it retries the failed tickets, and also the cancelled tickets if the batch was ever cancelled. With no ticket to
// retry, it retries an overview that ended without completing.
func (s *Service) RetryBatch(ctx context.Context, who Principal, id string, request protocol.RetryRequest) (int, error) {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchBatch); err != nil {
		return 0, err
	}
	if request.From != "" {
		return 0, protocol.Refuse(protocol.Invalid, "a batch is retried where each ticket stopped; from is for one run")
	}
	ctx, err := s.useKey(ctx, who, request.IdempotencyKey, id)
	if err != nil {
		return 0, err
	}
	if err := s.dispatcher.Conclude(ctx, id); err != nil {
		return 0, err
	}
	batch, err := s.store.Batch(ctx, id)
	if err != nil {
		return 0, err
	}
	var repeated repeatedWrites
	chosen, err := s.choose(ctx, batch, request, &repeated)
	switch {
	case err != nil:
		return 0, err
	case len(chosen) == 0:
		return 0, s.retryOverview(ctx, batch, request)
	}
	return s.retryTickets(ctx, id, "batch "+id, chosen, request, &repeated)
}

// retryTickets reopens some of a batch's runs. The batch's overview is then made again, so its writes need consent
// too. work names the retry in a refusal.
func (s *Service) retryTickets(
	ctx context.Context, batch, work string, chosen []dispatcher.Candidate, request protocol.RetryRequest, repeated *repeatedWrites,
) (int, error) {
	overview, plan, err := s.overviewRun(ctx, batch)
	if err == nil && overview != nil && !request.RepeatWrites {
		for step := range protocol.Walk(plan.Steps) {
			err = errors.Join(err, s.collectWrites(ctx, overview, step.Name, repeated))
		}
	}
	if err := cmp.Or(err, repeated.refusal(work)); err != nil {
		return 0, err
	}
	for _, next := range chosen {
		run, plan, err := s.dispatcher.Load(ctx, next.Run)
		if err == nil {
			err = s.detach(ctx, run, plan)
		}
		if txn.IgnoreConflict(err) != nil {
			return 0, err
		}
	}
	return s.dispatcher.Reopen(ctx, batch, chosen, request.From)
}

func (s *Service) retryOverview(ctx context.Context, batch *store.Batch, request protocol.RetryRequest) error {
	if batch.Progress.OverviewDue {
		if !batchView(batch).Status.Ended() {
			return nil
		}
		return s.dispatcher.RequestOverview(ctx, batch.ID)
	}
	run, plan, err := s.overviewRun(ctx, batch.ID)
	if err != nil || run == nil || !run.State.Status.Ended() || run.State.Status == protocol.Completed {
		return err
	}
	var repeated repeatedWrites
	if err := cmp.Or(s.checkRetry(ctx, plan, run, request, &repeated), repeated.refusal("batch "+batch.ID)); err != nil {
		return err
	}
	_, err = s.dispatcher.Reopen(ctx, batch.ID, []dispatcher.Candidate{candidate(run)}, "")
	return err
}

func (s *Service) choose(ctx context.Context, batch *store.Batch, request protocol.RetryRequest, repeated *repeatedWrites) ([]dispatcher.Candidate, error) {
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
	for run, err := range s.store.TicketRuns(ctx, batch, protocol.Page{Limit: batch.Counts.Total}) {
		if run == nil || err != nil && missing[ticket.Fold(run.Unreadable().Key)] {
			return nil, err
		} else if err != nil {
			// A damaged run cannot be retried, and must not keep the others from it.
			continue
		}
		status, key := run.State.Status, ticket.Fold(run.Key)
		known = append(known, run.Key)
		if !missing[key] && (len(keys) > 0 || status != protocol.Failed && (status != protocol.Cancelled || !batch.WasCancelled)) {
			continue
		}
		if err := s.checkRetry(ctx, snapshot.Plan.Of(run.Run), run, request, repeated); err != nil {
			return nil, err
		}
		delete(missing, key)
		chosen = append(chosen, candidate(run))
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return missing[ticket.Fold(key)] }); i >= 0 {
		return nil, protocol.Refuse(protocol.Invalid, "batch %s has no ticket %.80q%s", batch.ID, keys[i], suggest.Hint(keys[i], known))
	}
	return chosen, nil
}
