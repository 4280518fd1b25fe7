package courier

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	// overdue is twice the time after which a provider batch must have ended.
	overdue = 48 * time.Hour
	// resultsKept is how long Anthropic keeps results.
	resultsKept = 29 * 24 * time.Hour
)

// follow polls a provider batch if that is due, and reports whether the courier is done with the batch.
func (v *visit) follow(ctx context.Context, batch *store.ProviderBatch) (over bool, _ error) {
	wanted, err := v.wanted(ctx, batch)
	if err != nil {
		return false, err
	}
	toCancel := !wanted && !batch.Cancelling && batch.ID != ""
	if v.waitUntil(batch.Failures.RetryAt) || !toCancel && v.waitUntil(batch.PollAt) {
		return false, nil
	}
	calls, err := v.callsOf(ctx, batch)
	if err != nil || len(calls) == 0 {
		return err == nil, err
	}
	over, err = v.poll(ctx, batch, calls, wanted)
	if fault, fromProvider := errors.AsType[*model.Error](err); fromProvider && ctx.Err() == nil {
		return v.pollFailed(ctx, batch, calls, fault)
	}
	if err != nil || over {
		return err == nil, err
	}
	if batch.Waited > overdue {
		return true, v.writeOff(ctx, batch, calls, "it had not ended after two days")
	}
	// Most batches take minutes, so a tenth of the time so far adds little delay and few requests.
	gap := min(max(v.since(batch.SentAt)/10, firstGap), longestGap)
	if !wanted {
		gap = min(gap, 4*firstGap)
	}
	if batch.ID == "" && !batch.Listed {
		gap = min(gap, searchGap)
	}
	batch.Failures, batch.PollAt, batch.Waited = store.Failures{}, v.lease.Now().Add(gap), batch.Waited+gap
	v.again(batch.PollAt)
	return false, nil
}

// callsOf reads the batch's calls that are not settled.
func (v *visit) callsOf(ctx context.Context, batch *store.ProviderBatch) (calls []store.BatchedCall, _ error) {
	for ids := range slices.Chunk(batch.Calls, store.RunsPerRead) {
		some, err := v.Store.BatchedCalls(ctx, v.lease.Work.ID, ids...)
		if err != nil {
			return nil, err
		}
		calls = append(calls, some...)
	}
	return calls, nil
}

// wanted is false once every step that had a call in the batch has been stopped. A pause stops none.
func (v *visit) wanted(ctx context.Context, batch *store.ProviderBatch) (bool, error) {
	if v.lease.Work.Lifecycle == protocol.WorkCancelled {
		return false, nil
	}
	for ids := range slices.Chunk(batch.Calls, store.RunsPerRead) {
		calls, err := v.Store.BatchedCalls(ctx, v.lease.Work.ID, ids...)
		if err != nil {
			return false, err
		}
		if awaited, _, err := v.Store.SplitByJob(ctx, calls); err != nil || len(awaited) > 0 {
			return true, err
		}
	}
	return false, nil
}

// poll reports over for a batch that is settled, and for one that was never created, whose calls are then sent again.
func (v *visit) poll(ctx context.Context, batch *store.ProviderBatch, calls []store.BatchedCall, wanted bool) (over bool, _ error) {
	if batch.ID == "" {
		if absent, err := v.search(ctx, batch); err != nil || batch.ID == "" {
			return absent, err
		}
		batch.Failures = store.Failures{}
	}
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	remote, err := v.Batches.Get(lookup, batch.Model, batch.ID)
	switch {
	case err != nil:
		return false, err
	case remote.Ended:
		return true, v.collect(ctx, batch, calls)
	case !wanted && !batch.Cancelling:
		err = v.Batches.Cancel(lookup, batch.Model, batch.ID)
		batch.Cancelling = err == nil
	}
	return false, err
}

// pollFailed gives up on a batch only when its results cannot be had, since its calls would then be bought again.
func (v *visit) pollFailed(ctx context.Context, batch *store.ProviderBatch, calls []store.BatchedCall, fault *model.Error) (over bool, _ error) {
	v.failed(&batch.Failures, fault)
	switch age := v.since(batch.SentAt); {
	case !v.lasts(batch.Failures, patience):
	case errors.Is(fault, errIncomplete), errors.Is(fault, errNoResults) && v.lasts(batch.Failures, outagePatience),
		// A 404 may only mean that this worker has another workspace's key.
		isGone(fault) && age > overdue, age > resultsKept && v.lasts(batch.Failures, outagePatience):
		return true, v.writeOff(ctx, batch, calls, fault.Message)
	case !batch.Failures.Transient:
		return false, v.pause(ctx, fault)
	}
	return false, nil
}

func isGone(fault *model.Error) bool { return fault != nil && fault.Status == http.StatusNotFound }

// writeOff charges the calls that are left their holds, since the provider may have billed them.
func (v *visit) writeOff(ctx context.Context, batch *store.ProviderBatch, calls []store.BatchedCall, cause string) error {
	v.Log.Warn("giving up on a provider batch", "provider_batch", batch.ID, "cause", cause)
	lost := &model.Error{Class: model.Retry, MaybeBilled: true, Message: fmt.Sprintf("the call's provider batch at %s gave no result: %s", batch.Model.Name(), cause)}
	return contain.Each(calls, parallelism, func(call store.BatchedCall) error { return v.settle(ctx, batch, call, failing(lost)) })
}
