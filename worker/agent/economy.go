package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store"
	"agentfleet/internal/text/humanize"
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
				if fault.MaybeBilled = false; fault.Class == model.Fail {
					fault.Class, fault.Message = model.Pause, "the provider's batches cannot be listed: "+fault.Message
				}
				return model.Reply{}, fault
			}
			break
		}
	}
	return a.Models.Call(ctx, *request)
}

// reactToReturn acts, once, on a call that failed in a provider batch. It returns nil if a call is to be made.
// A transient failure is sent again without the breaker, whose probes would each take a round.
func (a *Attempt) reactToReturn(ctx context.Context) error {
	fault, tries := a.returned, a.Lease.Job().Faults
	switch a.returned = nil; {
	case fault == nil:
		return nil
	case fault.Kind == breaker.Refused && a.hasBreaker():
		return a.suspend(ctx, *fault, false)
	case fault.Kind == breaker.Refused:
		return &failedError{message: fault.Message, refused: true, overflow: fault.Overflow}
	case tries <= breaker.QuickTries:
		return nil
	}
	message := fmt.Sprintf("its call failed in %d provider batches in a row: %s", tries, fault.Message)
	// A step that has been through a pause or a retry fails, so that a batch whose last tickets are all bad can end.
	if failed := a.failedCalls(); a.hasBreaker() && len(failed) == tries && a.Lease.Task.Attempt == 1 && !a.Lease.Run.AfterBatch {
		answered, err := a.Lease.LastAnswered(ctx)
		if err != nil {
			return err
		}
		if answered.Before(failed[0].At) {
			return a.Lease.Pause(ctx, protocol.Pause{Cause: protocol.PauseProvider, Reason: fmt.Sprintf(
				"No call of step %s has been answered since ticket %s was first sent, and %s", a.Lease.Task.Step, a.Lease.Run.Key, message)})
		}
	}
	return &failedError{message: message}
}

// failedCalls lists the calls since the model's last turn.
func (a *Attempt) failedCalls() (calls []*protocol.Call) {
	for _, entry := range a.Lease.Transcript {
		switch {
		case entry.Call == nil:
		case entry.Message != nil:
			calls = nil
		default:
			calls = append(calls, entry.Call)
		}
	}
	return calls
}

// awaitCapacity tries a flex call again later, and never at the usual price.
func (a *Attempt) awaitCapacity(ctx context.Context, fault *model.Error) error {
	since, now := a.Lease.Job().NoCapacitySince, a.Lease.LastCall().At
	if now.Sub(since) > capacityPatience {
		return a.Lease.Pause(ctx, protocol.Pause{Cause: protocol.PauseProvider, Reason: "The flex tier has had no capacity for a day: " + fault.Message})
	}
	gap := min(max(firstCapacityGap, now.Sub(since), fault.RetryAfter), longestCapacityGap)
	reason := fmt.Sprintf("flex capacity at %s, %s", a.agent.Model.Name(), humanize.Since(since))
	return a.Lease.Delay(ctx, reason, gap+rand.N(gap/4))
}

// BatchedRequest gives the request of a call that goes in a provider batch. The parts of a large batch are a round apart,
// which is too long for the cache, so only other runs can share the prompt.
func BatchedRequest(stored store.BatchedRequest, hold store.Hold) model.Request {
	return model.Request{
		Model: stored.Model, Messages: stored.Messages, Schema: stored.Schema, AnswerOnly: stored.AnswerOnly,
		MaxOutputTokens: hold.Call.OutputLimit, Lone: hold.OnlyRun, SchemaRefused: hold.SchemaRefused,
	}
}
