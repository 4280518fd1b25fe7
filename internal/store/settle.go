package store

import (
	"cmp"
	"context"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/policy/budget"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/ratelimit"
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
	// Refused marks a call that the provider throttled, and NoCapacity one that only its flex tier did.
	Refused, NoCapacity bool
	// Block is how long the whole fleet must wait before its next call to the model.
	Block time.Duration
	// SchemaRefused has the step's later calls send the schema in words.
	SchemaRefused bool
}

// Settle turns the hold into real spend, and saves the reply with it.
func (l *Lease) Settle(ctx context.Context, settlement Settlement) error {
	defer l.lock()()
	c, job := l.change(), l.job.after(settlement)
	c.Replicated = true
	call := c.settleCall(*job.Hold, l.tokenCounters(), settlement)
	job.Hold, job.Worked = nil, job.Worked+settlement.Took
	if err := l.record(ctx, c, job, protocol.Entry{Message: settlement.Reply, Call: &call}); err != nil {
		return err
	}
	if settlement.Reply != nil && settlement.Error != "" {
		l.log.Warn("a reply's usage is not believed", "model", call.Model, "cause", settlement.Error)
	}
	return nil
}

// after returns the job with its counts of failures as a call leaves them.
func (j Job) after(settlement Settlement) Job {
	since := j.NoCapacitySince
	switch j.NoCapacitySince = (time.Time{}); {
	case settlement.NoCapacity:
		j.NoCapacitySince = cmp.Or(since, j.Hold.Call.At)
	case settlement.Reply != nil:
		j.Expiries, j.Faults, j.Refusals, j.FailedOn = 0, 0, 0, nil
		// Only the step's end shows whether a bad answer has been replaced by a good one.
		if j.Fault != nil && j.Fault.Kind != breaker.BadAnswer {
			j.Fault = nil
		}
	case settlement.Refused:
		j.Refusals++
	default:
		j.Faults++
	}
	return j
}

// settleCall does all of a settlement that does not concern the job, and returns the ledger's record of the call.
func (c *change) settleCall(hold Hold, tokenCounters []string, settlement Settlement) protocol.Call {
	call, work := hold.Call, workKey(hold.work())
	call.RequestID, call.Error, call.DurationMS = settlement.RequestID, settlement.Error, settlement.Took.Milliseconds()
	if usage := settlement.Usage; usage != nil {
		call.Usage, call.Estimated = *usage, false
		call.Cost, call.Rates = budget.Cost(settlement.Price, *usage)
		c.allowForOverrun(hold, call.Cost-budget.WorstCase(protocol.Price{Rates: hold.Call.Rates}, call.InputBound, call.OutputLimit))
	}
	for _, counter := range tokenCounters {
		c.Count(workKey(call.Run), counter, settlement.Tokens)
	}
	if settlement.SchemaRefused {
		c.Set(work, evidenceField(schemaRefusedField, call.Step, call.Agent), "1")
	}
	outcome := telemetry.CallFailed
	switch {
	case settlement.Reply != nil:
		outcome = telemetry.CallAnswered
		ledger.Learn(c.Change, call)
		c.recordEvidence(answeredField, call)
		// An answer ends the pilot only once its step has accepted it. A tool loop could take long to get that far.
		if hold.Pilot && len(settlement.Reply.ToolCalls) > 0 {
			c.endPilot(call.Batch)
		}
	case settlement.Refused:
		outcome = telemetry.CallThrottled
		ratelimit.Refuse(c.Change, hold.endpoint())
	}
	if settlement.Block > 0 {
		ratelimit.Block(c.Change, hold.endpoint(), settlement.Block)
	}
	c.settle(hold.job(), hold, call, outcome)
	return call
}

// endPilot gives a batch its whole concurrency.
func (c *change) endPilot(batch string) {
	c.Unset(workKey(batch), pilotField)
	c.setTimer(Timer{Batch: batch}, 0)
}

// allowForOverrun raises later holds after a call that cost more than its worst case, as when a gateway adds a
// prompt of its own. The holds of the call's own work rise by the whole overrun. The day's other holds at the same
// endpoint at most double, since the overrun may be a single wrong count.
func (c *change) allowForOverrun(hold Hold, overrun protocol.Money) {
	if overrun <= 0 {
		return
	}
	work := workKey(hold.work())
	c.Write(engine.Raise{Key: work, Field: ownOverrunField, To: int64(overrun)},
		engine.Raise{Key: work, Field: allowanceField, To: int64(overrun)},
		engine.Raise{Key: accounts.PeriodKey(accounts.Day(c.Now)), Field: overrunField + hold.endpoint(), To: int64(min(overrun, hold.Call.Cost))})
}

// forfeit charges a job's hold in full, since the provider may bill a call whose reply nobody saved.
// Every change that ends a lease calls forfeit, so no job is left with a hold. It returns
// the job without its hold.
func (c *change) forfeit(old storedJob, cause string) Job {
	job := old.Job
	if job.Hold != nil {
		call := job.Hold.Call
		call.Error = cause
		c.settle(old.id, *job.Hold, call, telemetry.CallLost)
		c.appendEntry(old.id, protocol.Entry{Attempt: job.Attempt, Call: &call})
		job.Hold = nil
	}
	return job
}

// settle releases a hold, and records its call everywhere that spend is counted.
func (c *change) settle(id JobID, hold Hold, call protocol.Call, outcome string) {
	for _, account := range hold.Accounts {
		account.Settle(c.Change, hold.Call.Cost, call.Cost)
	}
	var correction int64
	if hold.Tokens > 0 && !call.Estimated {
		correction = budget.CountedTokens(hold.Limits, call.Usage, call.OutputLimit) - hold.Tokens
	}
	if hold.Patience > 0 {
		c.Count(workKey(hold.work()), callsField, -1)
	}
	if hold.Flex {
		c.Count(workKey(hold.work()), flexCallsField, -1)
	}
	if !hold.batched() {
		ratelimit.Release(c.Change, hold.endpoint(), hold.Bucket, correction)
	}
	ledger.CountSpend(c.Change, workKey(id.Run), "", call)
	ledger.CountSpend(c.Change, workKey(id.Run), stepSpendPrefix(id.Step), call)
	if call.Batch != "" {
		ledger.CountSpend(c.Change, workKey(call.Batch), "", call)
	}
	ledger.CountSavings(c.Change, workKey(hold.work()), call)
	ledger.Enter(c.Change, call)
	counters.Call(c.Change, call, outcome)
}
