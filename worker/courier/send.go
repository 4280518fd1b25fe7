package courier

import (
	"cmp"
	"context"
	"slices"
	"time"

	"agentfleet/internal/contain"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/agent"
	"agentfleet/worker/model"
)

const (
	// Calls are sent once no other step is under way and none has joined for quietGap, or else after longestGathering.
	quietGap         = 500 * time.Millisecond
	longestGathering = 2 * time.Minute
	// mostBytes is far below Anthropic's 256 MB, since a courier holds a batch in memory. No call is smaller than a few
	// hundred bytes, so the bound also keeps a batch within the 100,000 requests that Anthropic takes.
	mostBytes = 24 << 20
	// createTimeout leaves time to upload mostBytes over a slow line.
	createTimeout = 5 * time.Minute
	// stopGrace is how long a worker that stops waits for a creation's reply. Without the reply, the next courier must search.
	stopGrace = 10 * time.Second
)

// send sends the calls that are in no provider batch yet, if they are ready. Work that is not running gets their holds back.
func (v *visit) send(ctx, leased context.Context) error {
	running := v.lease.Work.Lifecycle == protocol.WorkRunning
	if !running {
		v.lease.GatheringSince = time.Time{}
	} else if v.keepGathering() || v.waitUntil(v.lease.Sending.RetryAt) {
		return nil
	}
	unsent, err := v.unsent(ctx, running)
	for err == nil && len(unsent) > 0 {
		var together []store.BatchedCall
		together, unsent = nextBatch(unsent, cmp.Or(v.lease.MostBytes, mostBytes))
		if err = v.create(ctx, leased, together); err != nil || v.lease.Sending.Count > 0 {
			return err
		}
	}
	// A batch in doubt is part of the row of failures, until it is found or sent again.
	if err == nil && !slices.ContainsFunc(v.lease.Batches, func(batch store.ProviderBatch) bool { return batch.ID == "" }) {
		v.lease.Sending = store.Failures{}
	}
	return err
}

// keepGathering reports whether it is worth waiting for more calls.
func (v *visit) keepGathering() bool {
	lease := v.lease
	if lease.GatheringSince.IsZero() {
		lease.GatheringSince = lease.Now()
	}
	if v.since(lease.GatheringSince) < longestGathering && (lease.Gathering || v.since(lease.JoinedAt) < quietGap) {
		v.again(lease.Now().Add(quietGap))
		return true
	}
	lease.GatheringSince = time.Time{}
	return false
}

// unsent returns the calls that are to be sent, and withdraws those that nobody waits for.
func (v *visit) unsent(ctx context.Context, running bool) (unsent []store.BatchedCall, _ error) {
	calls, err := v.Store.BatchedCalls(ctx, v.lease.Work.ID)
	if err != nil {
		return nil, err
	}
	sent := map[string]bool{}
	for _, batch := range v.lease.Batches {
		for _, id := range batch.Calls {
			sent[id] = true
		}
	}
	calls = slices.DeleteFunc(calls, func(call store.BatchedCall) bool { return sent[call.ID] })
	unwanted := calls
	if running {
		if unsent, unwanted, err = v.Store.SplitByJob(ctx, calls); err != nil {
			return nil, err
		}
	}
	return unsent, contain.Each(unwanted, parallelism, func(call store.BatchedCall) error {
		signals, err := v.lease.Withdraw(ctx, call)
		return v.publish(ctx, signals, err)
	})
}

// nextBatch takes the oldest call, and as many others to the same model as fit a limit in bytes.
func nextBatch(calls []store.BatchedCall, limit int64) (together, rest []store.BatchedCall) {
	var size int64
	for _, call := range calls {
		if bytes := call.Hold.Call.InputBound; len(together) == 0 || call.Hold.Endpoint == together[0].Hold.Endpoint && size+bytes <= limit {
			together, size = append(together, call), size+bytes
		} else {
			rest = append(rest, call)
		}
	}
	return together, rest
}

// create saves the intent first, since a provider batch has no idempotency key. With the intent goes the account's newest
// batch, so that a search after a lost reply needs no clock but the provider's.
func (v *visit) create(ctx, leased context.Context, calls []store.BatchedCall) error {
	requests, err := v.Store.BatchedRequests(ctx, calls...)
	if err != nil {
		return err
	}
	intent, sent := store.ProviderBatch{Model: requests[0].Model}, make([]model.BatchCall, len(calls))
	for i, call := range calls {
		intent.Calls, sent[i] = append(intent.Calls, call.ID), model.BatchCall{ID: call.ID, Request: agent.BatchedRequest(requests[i], call.Hold)}
	}
	if intent.Follows, err = v.newest(ctx, intent.Model); err != nil {
		return v.sendFailed(ctx, err)
	}
	intent.SentAt = v.lease.Now()
	if err := v.lease.Intend(ctx, intent); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(leased, createTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		sleep(bounded, stopGrace)
		cancel()
	})()
	created, err := v.Batches.Create(bounded, sent)
	fault, last := model.ErrorOf(err), len(v.lease.Batches)-1
	switch batch := &v.lease.Batches[last]; {
	case err == nil:
		batch.ID, batch.PollAt, v.lease.Sending = created.ID, v.lease.Now().Add(firstGap), store.Failures{}
		v.again(batch.PollAt)
		v.Log.Info("sent a provider batch", "provider_batch", created.ID, "model", intent.Model.Name(), "calls", len(calls))
		return v.lease.Save(leased)
	case fault.MaybeBilled:
		fault.Message = "it may have created the batch, so the account's batches are checked before the calls are sent again: " + fault.Message
		return v.sendFailed(ctx, fault)
	}
	v.lease.Batches = v.lease.Batches[:last]
	if fault.Overflow {
		return v.tooLarge(ctx, &intent, calls, fault)
	}
	return v.sendFailed(ctx, err)
}

// tooLarge has later batches be half the size of one that a gateway would not take. A call that is too large alone is refused.
func (v *visit) tooLarge(ctx context.Context, batch *store.ProviderBatch, calls []store.BatchedCall, fault *model.Error) error {
	if len(calls) == 1 {
		return v.settle(ctx, batch, calls[0], failing(fault))
	}
	v.lease.MostBytes = 0
	for _, call := range calls {
		v.lease.MostBytes += call.Hold.Call.InputBound / 2
	}
	v.failed(&v.lease.Sending, fault)
	return nil
}

func (v *visit) newest(ctx context.Context, m protocol.Model) (store.ListedBatch, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for batch, err := range v.Batches.List(ctx, m) {
		return store.ListedBatch{ID: batch.ID, CreatedAt: batch.CreatedAt}, err
	}
	return store.ListedBatch{}, nil
}

// sendFailed pauses the work once it is clear that trying again will not help. The next visit then withdraws the calls.
func (v *visit) sendFailed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fault, row := model.ErrorOf(err), &v.lease.Sending
	v.failed(row, fault)
	if row.Transient && !v.lasts(*row, outagePatience) || fault.Class == model.Unequipped && !v.lasts(*row, patience) {
		return nil
	}
	return v.pause(ctx, fault)
}
