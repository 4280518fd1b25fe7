package store

import (
	"crypto/rand"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/policy/routing"
	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/telemetry"
	"agentfleet/protocol"
)

// JobID names the job of a step. A step has at most one job at a time.
type JobID struct{ Run, Step string }

// String gives the job as a member of a sorted set.
func (id JobID) String() string { return id.Run + "/" + id.Step }

// Phase is the state of a job.
type Phase string

// The phases.
const (
	// Queued waits for a worker. Its timer sends its signal again.
	Queued Phase = "queued"
	// Leased belongs to a worker. Its timer ends the lease.
	Leased Phase = "leased"
	// Waiting is in a backoff or a wait queue. Its timer queues it.
	Waiting Phase = "waiting"
	// Suspended has failed, and is in its batch's queue of suspects until the breaker rules. It has no timer.
	Suspended Phase = "suspended"
	// Batched waits for its step's BatchedCall to be settled. It has no timer.
	Batched Phase = "batched"
	// Parked belongs to paused work. A resume gives it a timer, which queues it.
	Parked Phase = "parked"
	// Done has a result. Its timer advances the run.
	Done Phase = "done"
	// Asked has a question for a person. Its timer advances the run, which makes it Asking.
	Asked Phase = "asked"
	// Asking waits for a decision, and Decided waits for its run to be admitted again. Neither has a timer.
	Asking  Phase = "asking"
	Decided Phase = "decided"
)

// Job is the delivery of one protocol.Task. Every change to a job is guarded by the job's text as it was
// read, and gives the job a new Token. So a worker whose lease was ended can write nothing more.
type Job struct {
	Phase   Phase  `json:"phase"`
	Token   string `json:"token"`
	Attempt int    `json:"attempt"`
	// QueuedAt is when the job last began to wait for a worker.
	QueuedAt time.Time `json:"queued_at,omitzero"`
	// Resent counts the job's signals after the first.
	Resent int `json:"resent,omitempty"`
	// Expiries counts the leases that expired since a turn was last saved.
	Expiries int `json:"expiries,omitempty"`
	// Faults counts the calls in a row that failed, and Refusals the calls in a row that were throttled.
	Faults   int `json:"faults,omitempty"`
	Refusals int `json:"refusals,omitempty"`
	// Worked is the time spent in calls.
	Worked time.Duration `json:"worked_ns,omitempty"`
	Hold   *Hold         `json:"hold,omitempty"`
	// Wait stays set until the next hold, so that a job which is woken too early keeps its priority.
	Wait *Wait `json:"wait,omitempty"`
	// Question is set while the job is Asked or Asking.
	Question *protocol.Approval `json:"question,omitempty"`
	// Fault is the failure for which the job was last suspended.
	Fault *breaker.Fault `json:"fault,omitempty"`
	// Pilot is set if the job's latest call had Hold.Pilot.
	Pilot bool `json:"pilot,omitempty"`
	// NoCapacitySince is when a flex tier began to turn the job's call away.
	NoCapacitySince time.Time `json:"no_capacity_since,omitzero"`
	// Return is set from when the job's batched call is settled until its next hold, suspension or rewind.
	Return *Return `json:"return,omitempty"`
	routing.History
}

func (j Job) busy() int64 {
	if j.Phase == Leased || j.Phase == Done || j.Phase == Asked {
		return 1
	}
	return 0
}

func (j Job) enqueued() bool { return (j.Phase == Waiting || j.Phase == Suspended) && j.Wait != nil }

// hasTimer is false for a job that only another change can move on.
func (j Job) hasTimer() bool {
	return j.Phase != Asking && j.Phase != Decided && j.Phase != Suspended && j.Phase != Batched
}

// state is the label under which the job's work counts it. It is empty for no job.
func (j Job) state() string {
	switch {
	case j.Phase != Waiting:
		return phaseStates[j.Phase]
	case j.Wait == nil:
		return telemetry.StepBackoff
	case j.Wait.Account != nil:
		return telemetry.StepBudget
	}
	return telemetry.StepThrottled
}

var phaseStates = map[Phase]string{
	Queued: telemetry.StepQueued, Leased: telemetry.StepRunning, Done: telemetry.StepReporting, Asked: telemetry.StepReporting,
	Asking: telemetry.StepApproval, Decided: telemetry.StepApproval, Suspended: telemetry.StepSuspended, Parked: telemetry.StepPaused,
	Batched: telemetry.StepBatched,
}

// Verdict is the breaker's verdict on the job's Fault. It lasts until the job's next call or rewind.
func (j Job) Verdict() breaker.Verdict {
	if j.Fault == nil {
		return ""
	}
	return j.Fault.Verdict
}

// withoutVerdict returns the job as it is once its verdict has been acted on.
func (j Job) withoutVerdict() Job {
	if j.Fault != nil {
		j.Fault = new(*j.Fault)
		j.Fault.Verdict = ""
	}
	return j
}

// storedJob is a job as it was read. Its text is empty if there was no job.
type storedJob struct {
	Job
	id JobID
	// work is the id of the job's batch, or else of its run.
	work string
	text string
}

func decodeJob(id JobID, work string, f *txn.Fields) storedJob {
	return storedJob{Job: txn.Decode[Job](f, jobField+id.Step), id: id, work: work, text: f.Text(jobField + id.Step)}
}

func (j storedJob) signal(lane protocol.Lane) protocol.Signal {
	return protocol.Signal{Lane: lane, Version: protocol.Version, Run: j.id.Run, Step: j.id.Step}
}

// A signal is first sent again after firstResend. The gap then triples up to longestResend, so that a long
// queue does not fill with copies.
const firstResend, longestResend = 3 * time.Second, 2 * time.Minute

// putJob replaces a job, sets its timer to a delay, and returns the job as stored.
func (c *change) putJob(old storedJob, job Job, delay time.Duration) storedJob {
	id := old.id
	c.leavePhase(old, job)
	job.Token = rand.Text()
	text := txn.Encode(c.Change, job)
	c.Set(workKey(id.Run), jobField+id.Step, text)
	if job.hasTimer() && job.Phase != Parked {
		c.setDeadline(id, delay)
	} else {
		c.Remove(timersKey, id.String())
	}
	if job.Phase == Parked {
		c.Index(parkedKey(old.work), id.String(), c.Now)
	}
	if job.Question != nil {
		c.List(approvalsKey, job.Question.Team, id.String(), job.Question.AskedAt)
	}
	if job.enqueued() {
		c.Write(engine.Add{Key: waitQueueKey(job.Wait.Queue), Member: id.String(), Score: job.Wait.Priority})
		c.Count(waitQueuesKey, job.Wait.Queue, 1)
		c.Count(workKey(old.work), enqueuedField, 1)
		c.Set(workKey(old.work), lastWaitField, job.Wait.Reason)
	}
	return storedJob{Job: job, id: id, work: old.work, text: text}
}

// setDeadline sets a job's deadline, and its timer to the same time.
func (c *change) setDeadline(id JobID, delay time.Duration) {
	c.SetTime(workKey(id.Run), deadlineField+id.Step, c.Now.Add(delay))
	c.Index(timersKey, id.String(), c.Now.Add(delay))
}

// leavePhase guards on a job being as it was read, takes it out of the sets of its phase, and moves it to the
// next phase in its work's job counters.
func (c *change) leavePhase(old storedJob, next Job) {
	work, member := workKey(old.work), old.id.String()
	c.Expect(workKey(old.id.Run), jobField+old.id.Step, old.text)
	if old.Phase == Parked {
		c.Remove(parkedKey(old.work), member)
	}
	if old.Question != nil {
		c.Unlist(approvalsKey, old.Question.Team, member)
	}
	if old.enqueued() {
		c.Remove(waitQueueKey(old.Wait.Queue), member)
		c.Count(waitQueuesKey, old.Wait.Queue, -1)
		c.Count(work, enqueuedField, -1)
	}
	c.Count(work, busyField, next.busy()-old.busy())
	from, to := old.state(), next.state()
	if from != to && from != "" {
		c.Count(work, jobsField+from, -1)
	}
	if from != to && to != "" {
		c.Count(work, jobsField+to, 1)
	}
}

// queueJob hands a job to the workers.
func (c *change) queueJob(old storedJob, job Job) storedJob {
	if old.Phase == Queued {
		job.Resent++
	} else {
		job.Resent, job.QueuedAt = 0, c.Now
	}
	gap := firstResend
	for i := 0; i < job.Resent && gap < longestResend; i++ {
		gap *= 3
	}
	job.Phase = Queued
	c.signals = append(c.signals, old.signal(protocol.LaneOf(old.work)))
	return c.putJob(old, job, min(gap, longestResend))
}

// leaseJob gives a job to a worker.
func (c *change) leaseJob(old storedJob, job Job, term time.Duration) storedJob {
	counters.Observe(c.Change, telemetry.QueueWait, c.Now.Sub(job.QueuedAt), string(protocol.LaneOf(old.work)))
	job.Phase = Leased
	return c.putJob(old, job, term)
}

// parkJob sets a job aside until its work is resumed. The same change must pause the work, or guard on its pause.
func (c *change) parkJob(old storedJob) storedJob {
	job := old.Job
	job.Phase, job.Faults, job.Refusals, job.Declined, job.CutOff = Parked, 0, 0, nil, nil
	job.NoCapacitySince = time.Time{}
	if job.Verdict() != "" {
		job.Fault = new(job.Fault.Resumed())
	}
	return c.putJob(old, job, 0)
}

// finishJob saves a job's result for the dispatchers.
func (c *change) finishJob(old storedJob, job Job, result protocol.Result) storedJob {
	txn.SetJSON(c.Change, workKey(old.id.Run), resultField+old.id.Step, c.acceptResult(old.id, job, result))
	job.Phase = Done
	return c.reportJob(old, job)
}

// acceptResult saves a result's draft, and returns the result with the time of the job's calls added.
func (c *change) acceptResult(id JobID, job Job, result protocol.Result) protocol.Result {
	if !result.Draft.IsZero() {
		txn.SetJSON(c.Change, workKey(id.Run), draftField+id.Step, attemptDraft{Draft: result.Draft, Attempt: job.Attempt})
	}
	result.Worked += job.Worked
	return result
}

// reportJob hands a job to the dispatchers.
func (c *change) reportJob(old storedJob, job Job) storedJob {
	c.signals = append(c.signals, old.signal(protocol.LaneResult))
	return c.putJob(old, job, sweeperDelay)
}

// dropJob removes a job, which ends its lease if it has one.
func (c *change) dropJob(old storedJob) {
	id := old.id
	c.leavePhase(old, Job{})
	c.forfeit(old, "the step was stopped before the reply came")
	if old.Phase == Batched {
		c.summonCourier(old.work)
	}
	c.Unset(workKey(id.Run), jobField+id.Step, taskField+id.Step, deadlineField+id.Step, resultField+id.Step)
	c.Remove(timersKey, id.String())
}
