package agent

import (
	"context"
	"errors"
	"fmt"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// reserve takes the call's hold, and gives the request the output limit that the hold covers. A call that goes in a
// provider batch ends the lease instead.
func (a *Attempt) reserve(ctx context.Context, request *model.Request, prompt []protocol.Message, tokensLeft int64) error {
	reservation := reservationFor(request, prompt, tokensLeft)
	switch a.tier() {
	case protocol.TierBatch:
		reservation.Batched = &store.BatchedRequest{Model: request.Model, Messages: request.Messages, Schema: request.Schema, AnswerOnly: request.AnswerOnly}
	case protocol.TierFlex:
		// The hold stays at the usual price, since only the reply says which tier was billed.
		request.Tier, reservation.Flex = protocol.TierFlex, true
	default:
	}
	err := txn.Retrying(func() (err error) {
		request.MaxOutputTokens, err = a.Lease.Reserve(ctx, reservation)
		if limit, ok := errors.AsType[*store.LimitError](err); ok {
			return a.stopAt(ctx, limit)
		}
		return err
	})
	if err != nil {
		return err
	}
	// A chat's later turns, and the other parts of a large batch, start with the same system prompt.
	hold := a.Lease.Job().Hold
	request.Lone, request.SchemaRefused = hold.OnlyRun && a.Lease.Run.Recall == nil && !a.inPart, hold.SchemaRefused
	return nil
}

func reservationFor(request *model.Request, prompt []protocol.Message, tokensLeft int64) store.Reservation {
	return store.Reservation{Model: request.Model, Prompt: prompt, Cacheable: request.Cacheable(), Ask: budget.Ask{
		Price: request.Model.Price, InputBound: request.InputBound(), MinOutput: model.MinOutputTokens,
		MaxOutput: min(request.Model.MaxOutputTokens, max(tokensLeft, model.MinOutputTokens)),
	}}
}

// stopAt fails the step at its own budget, and pauses the work at any other limit. In a batch, an outsized
// ticket is suspended first, so that the other tickets can use what is left.
func (a *Attempt) stopAt(ctx context.Context, limit *store.LimitError) error {
	run, pause := a.Lease.Run, protocol.Pause{Cause: limit.Cause, Reason: limit.Reason()}
	switch {
	case limit.Cause == "":
		return &failedError{message: limit.Reason(), scope: limit.Budget.Scope}
	case run.Batch == "":
	case limit.Outsized() && !run.AfterBatch:
		pause.Reason = fmt.Sprintf("Ticket %s is far larger than usual. %s", run.Key, pause.Reason)
		if a.Lease.Job().Verdict() != breaker.Blame {
			return a.suspend(ctx, breaker.Fault{Kind: breaker.TooCostly, Message: pause.Reason}, false)
		}
	default:
		suspects, err := a.Store.Suspects(ctx, run.Batch)
		if err != nil {
			return err
		}
		// If failed calls are using up the money, a higher limit is no cure, so the pause names the provider.
		if waste := suspects.Evidence.Waste(); waste != "" {
			pause.Cause, pause.Reason = protocol.PauseProvider, waste+". "+pause.Reason
		}
	}
	budgets, err := accounts.Budgets(ctx, a.Store.DB)
	if err != nil {
		return err
	}
	return a.Lease.PauseAt(ctx, limit, limit.Advise(pause, budgets, run.Trigger.Unattended()))
}
