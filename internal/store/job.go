package store

import (
	"crypto/rand"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
)

// JobID names the job of a step. A step has at most one at a time.
type JobID struct{ Run, Step string }

func (id JobID) timer() Timer { return Timer{Run: id.Run, Step: id.Step} }

// Signal is the message that hands the job to a worker.
func (id JobID) Signal() protocol.Signal {
	lane := protocol.LaneBatch
	if ownerOf(id.Run) == id.Run {
		lane = protocol.LaneSingle
	}
	return protocol.Signal{Lane: lane, Version: protocol.Version, Run: id.Run, Step: id.Step}
}

// Phase is where a job stands.
type Phase string

// The phases.
const (
	// Queued waits for a worker. Its timer sends its signal again.
	Queued Phase = "queued"
	// Leased belongs to a worker. Its timer ends the lease.
	Leased Phase = "leased"
	// Waiting is in a backoff or a line. Its timer queues it.
	Waiting Phase = "waiting"
	// Suspended has failed, and is in its batch's line of suspects until the breaker rules. It has no timer.
	Suspended Phase = "suspended"
	// Parked belongs to paused work. Resuming gives it a timer, which queues it.
	Parked Phase = "parked"
	// Done has a result. Its timer advances the run.
	Done Phase = "done"
	// Asked has a question for a person. Its timer advances the run, which makes it Asking.
	Asked Phase = "asked"
	// Asking waits for a decision, and Decided for its run to be admitted again. Neither has a timer.
	Asking  Phase = "asking"
	Decided Phase = "decided"
)

// Job is the delivery of one protocol.Task. Every change to a job is guarded by the job as it was
// read and gives it a new Token, so a worker whose lease was ended can write nothing more.
type Job struct {
	Phase   Phase  `json:"phase"`
	Token   string `json:"token"`
	Attempt int    `json:"attempt"`
	// QueuedAt is when it last came to wait for a worker.
	QueuedAt time.Time `json:"queued_at,omitzero"`
	// Resent counts the signals sent for it since the first.
	Resent int `json:"resent,omitempty"`
	// Expiries counts the leases that ran out since a turn was last saved.
	Expiries int `json:"expiries,omitempty"`
	// Faults and Refusals count the calls in a row that failed, and that were turned away for now.
	Faults   int `json:"faults,omitempty"`
	Refusals int `json:"refusals,omitempty"`
	// Worked is the time spent in calls.
	Worked time.Duration `json:"worked_ns,omitempty"`
	Hold   *Hold         `json:"hold,omitempty"`
	// Wait outlasts the Waiting phase until the next hold, so that a woken job keeps its place.
	Wait *Wait `json:"wait,omitempty"`
	// Question is set while the job is Asked or Asking.
	Question *protocol.Approval `json:"question,omitempty"`
	// Fault is the failure for which the job was last suspended.
	Fault *breaker.Fault `json:"fault,omitempty"`
	// Declined holds the ids of the workers that could not do the job, and OfferGap its last wait for another.
	Declined []string      `json:"declined,omitempty"`
	OfferGap time.Duration `json:"offer_gap_ns,omitempty"`
	// CutOff holds the ids of the workers that could not reach the job's provider.
	CutOff []string `json:"cut_off,omitempty"`
	// FailedOn holds the ids of the workers that met the Fault, if a worker's key or network can cause it.
	FailedOn []string `json:"failed_on,omitempty"`
}

func (j Job) busy() int64 {
	if j.Phase == Leased || j.Phase == Done || j.Phase == Asked {
		return 1
	}
	return 0
}

func (j Job) inLine() bool { return (j.Phase == Waiting || j.Phase == Suspended) && j.Wait != nil }

// hasTimer is false for a job that only another change can move on.
func (j Job) hasTimer() bool {
	return j.Phase != Asking && j.Phase != Decided && j.Phase != Suspended
}

// Verdict is the breaker's word on the job's Fault, until its next call or rewind.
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

// storedJob is a job as it was read. With an empty text, there was none.
type storedJob struct {
	Job
	id   JobID
	text string
}

func decodeJob(id JobID, f *fields) storedJob {
	return storedJob{Job: decode[Job](f, jobField+id.Step), id: id, text: f.text(jobField + id.Step)}
}

const (
	// firstResend is how long a signal gets before it is sent again. The gap then triples up to
	// longestResend, so that a long queue does not fill with copies.
	firstResend   = 3 * time.Second
	longestResend = 2 * time.Minute
	// handOver is how long the process that commits a change gets to act on it before a sweeper does.
	handOver = 2 * time.Second
)

// putJob replaces a job and has it looked at again after a delay. It returns the job as stored.
func (c *change) putJob(old storedJob, job Job, delay time.Duration) storedJob {
	id, key := old.id, workKey(old.id.Run)
	c.leavePhase(old)
	job.Token = rand.Text()
	text := encode(c, job)
	c.set(key, jobField+id.Step, text)
	c.count(workKey(ownerOf(id.Run)), busyField, job.busy()-old.busy())
	c.tallyJob(old, job)
	switch {
	case job.Phase == Parked:
		c.remove(dueKey, id.timer().String())
		c.index(parkedKey(ownerOf(id.Run)), id.timer().String(), c.now)
	case job.hasTimer():
		c.watchJob(id, delay)
	default:
		c.remove(dueKey, id.timer().String())
	}
	if job.Question != nil {
		c.index(approvalsKey, id.timer().String(), job.Question.AskedAt)
	}
	if job.inLine() {
		c.write(engine.Add{Key: lineKey(job.Wait.Line), Member: id.timer().String(), Score: job.Wait.Place})
		c.count(linesKey, job.Wait.Line, 1)
		c.count(workKey(ownerOf(id.Run)), inLineField, 1)
		c.set(workKey(ownerOf(id.Run)), lastWaitField, job.Wait.Reason)
	}
	return storedJob{Job: job, id: id, text: text}
}

// watchJob sets when a job's timer is due.
func (c *change) watchJob(id JobID, delay time.Duration) {
	c.setInt(workKey(id.Run), untilField+id.Step, c.now.Add(delay).UnixMicro())
	c.remind(id.timer(), delay)
}

// leavePhase guards on a job being as it was read, and takes it out of the sets of its phase.
func (c *change) leavePhase(old storedJob) {
	c.expect(workKey(old.id.Run), jobField+old.id.Step, old.text)
	if old.Phase == Parked {
		c.remove(parkedKey(ownerOf(old.id.Run)), old.id.timer().String())
	}
	if old.Question != nil {
		c.remove(approvalsKey, old.id.timer().String())
	}
	if old.inLine() {
		c.remove(lineKey(old.Wait.Line), old.id.timer().String())
		c.count(linesKey, old.Wait.Line, -1)
		c.count(workKey(ownerOf(old.id.Run)), inLineField, -1)
	}
}

// queueJob hands a job to the workers.
func (c *change) queueJob(old storedJob, job Job) storedJob {
	if old.Phase == Queued {
		job.Resent++
	} else {
		job.Resent, job.QueuedAt = 0, c.now
	}
	gap := firstResend
	for i := 0; i < job.Resent && gap < longestResend; i++ {
		gap *= 3
	}
	job.Phase = Queued
	c.signals = append(c.signals, old.id.Signal())
	return c.putJob(old, job, min(gap, longestResend))
}

// parkJob sets a job aside until its owner is resumed. The change must guard on, or make, the pause.
func (c *change) parkJob(old storedJob) storedJob {
	job := old.Job
	job.Phase, job.Faults, job.Refusals, job.Declined, job.CutOff = Parked, 0, 0, nil, nil
	if job.Verdict() != "" {
		job.Fault = new(job.Fault.Resumed())
	}
	return c.putJob(old, job, 0)
}

// finishJob saves a job's result for the dispatchers.
func (c *change) finishJob(old storedJob, job Job, result protocol.Result) storedJob {
	result.Worked += job.Worked
	if !result.Draft.IsZero() {
		c.set(workKey(old.id.Run), draftField+old.id.Step, encode(c, attemptDraft{Draft: result.Draft, Attempt: job.Attempt}))
	}
	c.set(workKey(old.id.Run), resultField+old.id.Step, encode(c, result))
	job.Phase = Done
	return c.reportJob(old, job)
}

// reportJob hands a job to the dispatchers.
func (c *change) reportJob(old storedJob, job Job) storedJob {
	signal := old.id.Signal()
	signal.Lane = protocol.LaneResult
	c.signals = append(c.signals, signal)
	return c.putJob(old, job, handOver)
}

// dropJob removes a job, which ends its lease if it has one.
func (c *change) dropJob(old storedJob) {
	id := old.id
	c.leavePhase(old)
	c.forfeit(old, "the step was stopped before the reply came")
	c.unset(workKey(id.Run), jobField+id.Step, taskField+id.Step, untilField+id.Step, resultField+id.Step)
	c.count(workKey(ownerOf(id.Run)), busyField, -old.busy())
	c.tallyJob(old, Job{})
	c.remove(dueKey, id.timer().String())
}
