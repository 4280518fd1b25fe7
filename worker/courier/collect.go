package courier

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"agentfleet/internal/contain"
	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/worker/agent"
	"agentfleet/worker/model"
)

// parallelism is how many calls are settled at once. Concurrent commits share a round trip or an fsync.
const parallelism = 32

var (
	errIncomplete = &model.Error{Class: model.Retry, Message: "the provider's results leave out some of the batch's calls"}
	// errNoResults is as likely to be a gateway's page during an outage.
	errNoResults = &model.Error{Class: model.Retry, Message: "the provider's reply has none of the batch's results"}
)

// collect settles each call as its result is read. A result for any other id, or a second one for the same id, is ignored.
func (v *visit) collect(ctx context.Context, batch *store.ProviderBatch, calls []store.BatchedCall) error {
	open := map[string]store.BatchedCall{}
	for _, call := range calls {
		open[call.ID] = call
	}
	// A download that stalls is ended, and the next one goes on with the calls that are left.
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(lookupTimeout, cancel)
	defer stalled.Stop()
	var settling errgroup.Group
	settling.SetLimit(parallelism)
	lack := errNoResults
	for result, err := range v.Batches.Results(reading, batch.Model, batch.ID) {
		if err != nil {
			return cmp.Or(settling.Wait(), err)
		}
		lack = errIncomplete
		stalled.Reset(lookupTimeout)
		if call, isOpen := open[result.ID]; isOpen {
			delete(open, call.ID)
			settling.Go(func() error {
				return contain.Run(func() error { return v.settle(ctx, batch, call, result.Read) })
			})
		}
	}
	if err := settling.Wait(); err != nil || len(open) == 0 {
		return err
	}
	return lack
}

// settle saves what came of one call, and tells its job. A fault that would affect every call pauses the work first.
func (v *visit) settle(ctx context.Context, batch *store.ProviderBatch, call store.BatchedCall, read func(model.Request) (model.Reply, error)) error {
	requests, err := v.Store.BatchedRequests(ctx, call)
	if err != nil {
		return txn.IgnoreConflict(err)
	}
	reply, err := read(agent.BatchedRequest(requests[0], call.Hold))
	fault := model.ErrorOf(err)
	settlement := agent.Settlement(call.Hold, requests[0].Model.Price, &reply, fault)
	// A rate limit in a result is one more transient failure, and counts towards the call's tries.
	settlement.RequestID, settlement.Took, settlement.Refused = cmp.Or(settlement.RequestID, batch.ID), v.since(batch.SentAt), false
	var failure *breaker.Fault
	switch {
	case fault == nil, fault.SchemaRefused && !call.Hold.SchemaRefused:
	case fault.Class == model.Pause, fault.Class == model.Unequipped:
		if err := v.pause(ctx, fault); err != nil {
			return err
		}
	default:
		failure = new(agent.BreakerFault(fault))
	}
	signals, err := v.Store.SettleBatched(ctx, call, settlement, failure)
	return v.publish(ctx, signals, err)
}

// failing stands for the result of a call that has none.
func failing(fault *model.Error) func(model.Request) (model.Reply, error) {
	return func(model.Request) (model.Reply, error) { return model.Reply{}, fault }
}
