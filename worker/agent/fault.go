package agent

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// mostRefusals is how often in a row one call may be throttled before its work is paused, where there is no breaker.
const mostRefusals = 30

// hasBreaker reports whether other tickets can show whose fault a failure is. A step whose pipeline
// goes on without it fails at once, as the pipeline asks.
func (a *Attempt) hasBreaker() bool {
	return a.Lease.Run.Batch != "" && !a.Lease.Run.DryRun && !a.Lease.Task.Recoverable
}

// runWithBreaker takes the conversation to its end. A bad answer fails the step only if the breaker finds it to be
// the ticket's own fault. In an evaluation it always does, since bad answers are what is being counted.
func (a *Attempt) runWithBreaker(ctx, leased context.Context) (Ending, error) {
	switch job := a.Lease.Job(); {
	case job.Return != nil:
		// The latest turn has just come back from a provider batch, so nobody has ruled on it.
	case job.WantsTryOn(a.Worker):
		// The call is made again whatever the verdict, since this worker may succeed where others did not.
	case job.Verdict() != "":
		a.ruled = job.Fault
	default:
		// A saved bad answer with no verdict is from before a crash or a cancellation. The provider may have recovered since.
		a.ruled = &breaker.Fault{Kind: breaker.BadAnswer, Verdict: breaker.Retry}
	}
	for {
		ending, err := a.runConversation(ctx, leased)
		if err != nil || ending.Status != protocol.Failed || !a.hasBreaker() || a.Lease.Run.Evaluation != "" {
			return ending, err
		}
		ruled := a.takeRuling()
		switch {
		case ruled != nil && ruled.Kind == breaker.BadAnswer && ruled.Verdict == breaker.Blame:
			return ending, nil
		// A turn whose tool calls were cut short by a limit is never withdrawn, since some may have been writes.
		case ruled == nil || ruled.Kind != breaker.BadAnswer || len(a.conv.unanswered()) > 0:
			return Ending{}, a.suspend(ctx, breaker.Fault{Kind: breaker.BadAnswer, Message: ending.Error}, true)
		}
		if err := a.retractAnswer(ctx); err != nil {
			return Ending{}, err
		}
	}
}

// takeRuling returns the fault that the breaker has ruled on, the first time only.
func (a *Attempt) takeRuling() (ruled *breaker.Fault) {
	ruled, a.ruled = a.ruled, nil
	return ruled
}

// blamed returns the job's last failure instead of another call, if the breaker has found that failure to be the ticket's.
func (a *Attempt) blamed() error {
	ruled := a.takeRuling()
	if ruled == nil || ruled.Verdict != breaker.Blame || ruled.Kind == breaker.BadAnswer || ruled.Kind == breaker.TooCostly {
		return nil
	}
	return &failedError{message: ruled.Message, refused: ruled.Kind == breaker.Refused, overflow: ruled.Overflow, final: ruled.Hung}
}

func (a *Attempt) suspend(ctx context.Context, fault breaker.Fault, billed bool) error {
	task := a.Lease.Task
	fault.Ticket, fault.Step, fault.Agent = a.Lease.Run.Key, task.Step, task.Agent
	fault.Charged = billed && a.agent.Model.Price.Rates != protocol.Rates{}
	fault.Chances, fault.Blamed = min(task.Attempt-1+task.Retries, 1), task.Attempt > 1 && task.Retries == 0
	fault.Batched = a.Lease.Job().Return != nil
	// A call from before the job was last queued is not the cause of this failure, unless it went in a provider batch.
	if call := a.Lease.LastCall(); call != nil && (fault.Batched || !call.At.Before(a.Lease.Job().QueuedAt)) {
		fault.Since = call.At
	}
	return a.Lease.Suspend(context.WithoutCancel(ctx), a.Worker, fault)
}

// react acts on a failed call that has been saved. It returns nil if the call is to be made again.
func (a *Attempt) react(ctx context.Context, fault *model.Error) error {
	pause := protocol.Pause{Cause: protocol.PauseProvider, Reason: fault.Message, NeedsEdit: fault.NeedsEdit}
	switch fault.Class {
	case model.Pause:
		return a.Lease.Pause(ctx, pause)
	case model.Unequipped:
		return a.decline(ctx, pause)
	case model.Unreachable:
		if err := a.declineForNow(ctx, fault.Message); err != nil {
			return err
		}
	default:
	}
	job := a.Lease.Job()
	switch {
	case fault.NoCapacity:
		return a.awaitCapacity(ctx, fault)
	case fault.Class == model.Postpone && job.Refusals < a.refusalLimit(fault):
		// The next reservation finds the model blocked, and puts the job in a wait queue.
		return nil
	case a.hasBreaker():
		return a.suspend(ctx, BreakerFault(fault), fault.MaybeBilled)
	case fault.Class == model.Postpone:
		pause.Reason = fmt.Sprintf("One call was turned away %d times in a row: %s", job.Refusals, fault.Message)
		return a.Lease.Pause(ctx, pause)
	case fault.Hung && job.Faults > breaker.HungTries:
		// The step's further attempts would each wait as long again.
		return &failedError{message: fault.Message, final: true}
	case fault.Class != model.Fail && job.Faults <= breaker.QuickTries:
		gap := breaker.QuickGap(job.Faults)
		select {
		case <-time.After(gap + rand.N(gap/2)):
		case <-ctx.Done():
		}
		return nil
	case fault.Class == model.Unreachable:
		return a.Lease.Pause(ctx, pause)
	}
	return &failedError{message: fault.Message, refused: fault.Class == model.Fail, overflow: fault.Overflow}
}

// refusalLimit is how many refusals in a row show that waiting does not help a call.
func (a *Attempt) refusalLimit(fault *model.Error) int {
	switch {
	case !a.hasBreaker():
		return mostRefusals
	case mayBeOwnLimit(fault):
		return breaker.QuickTries
	}
	return breaker.QuickTries + 1
}

// mayBeOwnLimit reports whether a refusal can mean that the request is too large for a rate limit, however long it waits.
func mayBeOwnLimit(fault *model.Error) bool {
	return fault.Status == http.StatusTooManyRequests && fault.RetryAfter == 0
}

// slowsFleet reports whether every call to the model should wait after a fault. One ticket that is
// refused again and again must not delay the others.
func (a *Attempt) slowsFleet(fault *model.Error) bool {
	if fault.Class != model.Postpone {
		return fault.Class == model.Retry && fault.RetryAfter > 0
	}
	earlier := a.Lease.Job().Fault
	return !fault.NoCapacity && (earlier == nil || earlier.Kind != breaker.Throttled || !mayBeOwnLimit(fault))
}

// BreakerFault puts a failed call in the breaker's terms.
func BreakerFault(fault *model.Error) breaker.Fault {
	kind := breaker.Refused
	switch {
	case fault.Class == model.Retry:
		kind = breaker.Outage
	case fault.Class == model.Unreachable:
		kind = breaker.Unreachable
	case fault.Class == model.Postpone && fault.Status == http.StatusTooManyRequests:
		kind = breaker.Throttled
	case fault.Class == model.Postpone:
		kind = breaker.Overloaded
	}
	failure := breaker.Fault{Kind: kind, Status: fault.Status, Message: fault.Message, Overflow: fault.Overflow, Hung: fault.Hung}
	if fault.Hung {
		failure.Strikes = breaker.QuickTries - breaker.HungTries
	}
	return failure
}
