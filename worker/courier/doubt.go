package courier

import (
	"cmp"
	"context"
	"slices"
	"time"

	"agentfleet/internal/store"
	"agentfleet/worker/model"
)

const (
	// appearWithin is how long after its request a batch may still appear in the provider's list.
	appearWithin = 45 * time.Second
	// searchGap is the longest gap between two looks at that list.
	searchGap = 4 * time.Second
)

// search looks for a batch whose creation got no reply, and sets its ID once it is found. It reports absent only when
// the batch cannot exist. A batch of the right size and time may be somebody else's, and only its results can tell, so
// such a candidate is neither adopted nor cancelled before it has ended.
func (v *visit) search(ctx context.Context, batch *store.ProviderBatch) (absent bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if !batch.Listed {
		// A jump of the clock ends one gap early, and also the lease of a courier that may still be sending.
		final := batch.Waited >= appearWithin+searchGap+v.Lease
		candidates, err := v.candidates(ctx, batch)
		if err != nil {
			return false, err
		}
		batch.Candidates, batch.Listed = candidates, final
	}
	// A candidate that cannot be read must hide neither the others nor what has been learned about them.
	var open []string
	var failure error
	for _, id := range batch.Candidates {
		switch ours, known, err := v.identify(ctx, batch, id); {
		case isGone(model.ErrorOf(err)):
			// A courier deletes no batch, so this one was somebody else's.
		case ours:
			batch.ID, batch.Candidates = id, nil
			v.Log.Info("found a provider batch whose creation got no reply", "provider_batch", id)
			return false, nil
		case !known:
			open, failure = append(open, id), cmp.Or(failure, err)
		}
	}
	batch.Candidates = open
	return batch.Listed && len(open) == 0, failure
}

// candidates lists the batches of the right size that are newer than the one which this batch follows.
func (v *visit) candidates(ctx context.Context, batch *store.ProviderBatch) (ids []string, _ error) {
	for listed, err := range v.Batches.List(ctx, batch.Model) {
		if err != nil {
			return nil, err
		}
		// The time ends the list if the batch that was followed has been deleted.
		if listed.ID == batch.Follows.ID || listed.CreatedAt.Before(batch.Follows.CreatedAt) {
			break
		}
		known := slices.ContainsFunc(v.lease.Batches, func(other store.ProviderBatch) bool { return other.ID == listed.ID })
		if listed.Calls == len(batch.Calls) && !known {
			ids = append(ids, listed.ID)
		}
	}
	return ids, nil
}

// identify reads one result of a candidate that has ended.
func (v *visit) identify(ctx context.Context, batch *store.ProviderBatch, id string) (ours, known bool, _ error) {
	candidate, err := v.Batches.Get(ctx, batch.Model, id)
	if err != nil || !candidate.Ended {
		return false, false, err
	}
	for result, err := range v.Batches.Results(ctx, batch.Model, id) {
		return slices.Contains(batch.Calls, result.ID), err == nil, err
	}
	return false, false, nil
}
