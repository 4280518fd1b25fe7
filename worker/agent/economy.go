package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

const (
	// The wait for a flex tier's capacity doubles from the first of these to the second. The work pauses after capacityPatience.
	firstCapacityGap, longestCapacityGap = time.Second, 5 * time.Minute
	capacityPatience                     = 24 * time.Hour
)

// tier is the discounted tier that the attempt's calls are to be bought at, if any.
func (a *Attempt) tier() protocol.Tier {
	if tier := a.agent.Model.Economy; a.Lease.Run.Economy && tier.Discounted() {
		return tier
	}
	return ""
}

// ask makes a call that has its hold. A pilot first checks that the provider has batches, since nothing is spent yet.
func (a *Attempt) ask(ctx context.Context, request *model.Request) (model.Reply, error) {
	if a.tier() == protocol.TierBatch {
		for _, err := range a.Batches.List(ctx, request.Model) {
			if fault := model.ErrorOf(err); fault != nil {
				fault.MaybeBilled = false
				return model.Reply{}, fault
			}
			break
		}
	}
	return a.Models.Call(ctx, *request)
}

// reactToReturn acts, once, on a call that failed in a provider batch. It returns nil if a call is to be made.
// A transient failure is simply sent again, since it is not billed and the breaker's probes would each take a round.
func (a *Attempt) reactToReturn(ctx context.Context) error {
	fault, tries := a.returned, a.Lease.Job().Faults
	switch a.returned = nil; {
	case fault == nil:
		return nil
	case fault.Kind == breaker.Refused && a.hasBreaker():
		return a.suspend(ctx, *fault, false)
	case fault.Kind == breaker.Refused:
		return &failedError{message: fault.Message, refused: true, overflow: fault.Overflow}
	case tries > breaker.QuickTries:
		return &failedError{message: fmt.Sprintf("its call failed in %d provider batches in a row: %s", tries, fault.Message)}
	}
	return nil
}

// awaitCapacity tries a flex call again later, and never at the usual price.
func (a *Attempt) awaitCapacity(ctx context.Context, fault *model.Error) error {
	refusals, now := a.Lease.Job().Refusals, a.Lease.LastCall().At
	since, left := now, refusals
	for _, entry := range slices.Backward(a.Lease.Transcript) {
		if entry.Call != nil && left > 0 {
			since, left = entry.Call.At, left-1
		}
	}
	if now.Sub(since) > capacityPatience {
		return a.Lease.Pause(ctx, protocol.Pause{Cause: protocol.PauseProvider, Reason: "The flex tier has had no capacity for a day: " + fault.Message})
	}
	gap := min(max(firstCapacityGap<<min(refusals-1, 10), fault.RetryAfter), longestCapacityGap)
	reason := fmt.Sprintf("flex capacity at %s, since %s UTC", a.agent.Model.Name(), since.Format("Jan 2 15:04"))
	return a.Lease.Delay(ctx, reason, gap+rand.N(gap/4))
}

// BatchedRequest gives the request of a call that goes in a provider batch.
func BatchedRequest(stored store.BatchedRequest, hold store.Hold) model.Request {
	return model.Request{
		Model: stored.Model, Messages: stored.Messages, Schema: stored.Schema, AnswerOnly: stored.AnswerOnly, Tier: protocol.TierBatch,
		MaxOutputTokens: hold.Call.OutputLimit, Lone: hold.OnlyRun, SchemaRefused: hold.SchemaRefused,
	}
}
