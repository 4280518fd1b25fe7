package store

import (
	"context"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// Settlement is how a reserved call went.
type Settlement struct {
	// Reply is nil for a call that failed. Error says why, or what is wrong with a reply's usage.
	Reply *protocol.Message
	Error string
	// Usage is nil when the provider may have billed the call and did not say how much.
	Usage *protocol.Usage
	// Tokens count against the task's max_tokens.
	Tokens    int64
	Price     protocol.Price
	RequestID string
	Took      time.Duration
	// Refused marks a call that the provider turned away for now.
	Refused bool
	// Block is how long the whole fleet leaves the model alone.
	Block time.Duration
}

// Settle turns the hold into real spend, and saves the reply with it.
func (l *Lease) Settle(ctx context.Context, settlement Settlement) error {
	defer l.take()()
	c, job := l.change(), l.job.Job
	c.Replicated = true
	hold := *job.Hold
	call := hold.Call
	call.RequestID, call.Error, call.DurationMS = settlement.RequestID, settlement.Error, settlement.Took.Milliseconds()
	if usage := settlement.Usage; usage != nil {
		call.Usage, call.Estimated = *usage, false
		call.Cost, call.Rates = budget.Cost(settlement.Price, *usage)
		l.allowForOverrun(c, hold, call.Cost-budget.WorstCase(settlement.Price, call.InputBound, call.OutputLimit))
	}
	for _, counter := range l.tokenCounters() {
		c.count(workKey(l.Run.ID), counter, settlement.Tokens)
	}
	job.Hold, job.Worked = nil, job.Worked+settlement.Took
	switch {
	case settlement.Reply != nil:
		job.Expiries, job.Faults, job.Refusals, job.FailedOn = 0, 0, 0, nil
		// Only the step's end shows whether a bad answer has been replaced by a good one.
		if job.Fault != nil && job.Fault.Kind != breaker.BadAnswer {
			job.Fault = nil
		}
		c.learn(call)
		l.attest(c, answeredField, call.At)
	case settlement.Refused:
		job.Refusals++
		c.count(trafficKey(hold.endpoint()), acceptedField, -1)
	default:
		job.Faults++
	}
	if settlement.Block > 0 {
		c.write(engine.Raise{Key: trafficKey(hold.endpoint()), Field: blockedField, To: c.now.Add(settlement.Block).UnixMicro()})
	}
	entry := protocol.Entry{Attempt: job.Attempt, Message: settlement.Reply, Call: &call}
	c.settle(l.job.id, hold, entry)
	c.tallyCall(call, settlement.outcome())
	if err := l.commit(ctx, c, c.putJob(l.job, job, l.term)); err != nil {
		return err
	}
	if settlement.Reply != nil && settlement.Error != "" {
		l.log.Warn("a reply's usage is not believed", "model", call.Model, "cause", settlement.Error)
	}
	l.Transcript = append(l.Transcript, entry)
	return nil
}

// allowForOverrun raises later holds after a call that cost more than its worst case, as when a gateway adds a
// prompt of its own. The call's owner allows for all of it. For the day's other work at the same address, one reply
// at most doubles the hold, since it may be a single wrong count.
func (l *Lease) allowForOverrun(c *change, hold Hold, overrun protocol.Money) {
	if overrun <= 0 {
		return
	}
	owner := workKey(ownerOf(l.Run.ID))
	c.write(engine.Raise{Key: owner, Field: ownOverrunField, To: int64(overrun)},
		engine.Raise{Key: owner, Field: allowanceField, To: int64(overrun)},
		engine.Raise{Key: periodKey(dayOf(c.now)), Field: overrunField + hold.endpoint(), To: int64(min(overrun, hold.Call.Cost))})
}

// forfeit charges a job's hold in full, since the provider may bill a call whose reply nobody saved.
// Every change that ends a lease passes through here, which is why no hold is ever left. It returns
// the job without its hold.
func (c *change) forfeit(old storedJob, cause string) Job {
	job := old.Job
	if job.Hold != nil {
		call := job.Hold.Call
		call.Error = cause
		c.settle(old.id, *job.Hold, protocol.Entry{Attempt: job.Attempt, Call: &call})
		c.tallyCall(call, telemetry.CallLost)
		job.Hold = nil
	}
	return job
}

// settle releases a hold and records the entry's call everywhere that spend is counted.
func (c *change) settle(id JobID, hold Hold, entry protocol.Entry) {
	call := *entry.Call
	for _, a := range hold.Accounts {
		c.count(a.Key, a.Prefix+heldCounter, -int64(hold.Call.Cost))
		c.count(a.Key, a.Prefix+spentCounter, int64(call.Cost))
	}
	c.land(hold, call)
	c.countSpend(workKey(id.Run), "", call)
	c.countSpend(workKey(id.Run), stepSpendPrefix(id.Step), call)
	if call.Batch != "" {
		c.countSpend(workKey(call.Batch), "", call)
	}
	c.enterInLedger(call)
	c.write(engine.Append{Key: transcriptKey(id), Item: encode(c, entry)})
}
