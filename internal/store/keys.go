package store

import (
	"strconv"
	"strings"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// This file names every key and field that the package stores. The stored names are part of the format, and never change.

// Keys that the whole fleet shares. Each team also has its own part of the lists that users read: see txn.TeamKey.
const (
	// timersKey is a sorted set of Timers, by when they are due.
	timersKey = "due"
	// runsKey and batchesKey are sorted sets of ids, by time of starting.
	runsKey    = "runs"
	batchesKey = "batches"
	// Every batch and single run is in one of the sorted sets activeKey and finishedKey, by the time when it got there.
	activeKey   = "active"
	finishedKey = "finished"
	// approvalsKey is a sorted set of the jobs that wait for a person, by time of asking.
	approvalsKey = "approvals"
	// stagedKey is a sorted set of the writes that may be left to apply, by the time when their run ended. See stagedName.
	stagedKey = "staged"
	// referrersKey is a hash of the number of runs that refer to each source.
	referrersKey = "referrers"
	// keptKey is a sorted set of the sources that have outlived their batch, by their batch's start.
	keptKey = "kept"
	// waitQueuesKey is a hash of the number of jobs in each wait queue.
	waitQueuesKey = "lines"
	// couriersKey is a sorted set of the work that has batched calls, by when a courier must next look at it.
	couriersKey = "couriers"
)

// workKey is the hash of a run or a batch.
func workKey(id string) string { return "work:" + id }

// frozenID takes the place of a run's id in workKey, artifactsKey and patchesKey, for the result that a retry replaced.
func frozenID(run string, retries int) string { return run + "@" + strconv.Itoa(retries) }

// releasedKey is a sorted set of the sources that a batch's deleted runs referred to.
func releasedKey(batch string) string { return "released:" + batch }

// newestWritesKey is a hash of a team's newestWrite of each series.
func newestWritesKey(team string) string { return txn.TeamKey("newest_writes", team) }

// transcriptKey is a list of protocol.Entry.
func transcriptKey(job JobID) string { return "transcript:" + job.Run + ":" + job.Step }

// artifactsKey is a hash of the contents of a run's artifacts, by name.
func artifactsKey(run string) string { return "artifacts:" + run }

// patchesKey is a hash of the protocol.Patch of each of a run's changes, by step.
func patchesKey(run string) string { return "patches:" + run }

// eventsKey is a bounded list of protocol.Event.
func eventsKey(work string) string { return "events:" + work }

// parkedKey is a sorted set of the jobs of paused work.
func parkedKey(work string) string { return "parked:" + work }

// openKey is a sorted set of a batch's runs that have not ended, by position. admissionKey holds the open runs that wait
// to be admitted under the batch's concurrency limit.
func openKey(batch string) string      { return "open:" + batch }
func admissionKey(batch string) string { return "waiting:" + batch }

// resultsKey is a sorted set of the completed runs with one protocol.Scan's Subject, by their batch's start.
// A team's results are in its own sets alone, so that no other team reuses them.
func resultsKey(team, subject string) string { return txn.TeamKey("results:"+subject, team) }

// likeResultsKey is the part of resultsKey that has one Scan's Definitions.
func likeResultsKey(team, subject, definitions string) string {
	return resultsKey(team, subject) + ":" + definitions
}

// ticketRunsKey is a sorted set of the runs on the ticket with a key, by time of submission.
func ticketRunsKey(key string) string { return "ticket:" + strings.ToLower(key) }

// snapshotKey is a hash of a protocol.Snapshot, and the number of batches and single runs that use it.
func snapshotKey(hash string) string { return "snapshot:" + hash }

const (
	bodyField = "body"
	usesField = "uses"
	// storedField is always 1. A guard on it shows that the body is there, without sending the body.
	storedField = "stored"
)

// waitQueueKey is a sorted set of the jobs that wait for the same thing, by priority.
func waitQueueKey(queue string) string { return "line:" + queue }

// suspectsQueue, followed by a batch's id, names the wait queue of the batch's suspended jobs.
const suspectsQueue = "suspects:"

// timedQueue names the wait queue of the jobs that only their timers wake.
const timedQueue = "timed"

// batchedKey is a hash of a work's BatchedCall records, and requestsKey of their BatchedRequest records, by the call's id.
func batchedKey(work string) string  { return "batched:" + work }
func requestsKey(work string) string { return "requests:" + work }

// courierKey is a hash that has a work's CourierState in stateField, and these fields.
func courierKey(work string) string { return "courier:" + work }

const (
	leaseField       = "lease"
	leasedUntilField = "leased_until"
	// summonsField counts the changes that have summoned a courier.
	summonsField = "summons"
	// joinedField is the time of the latest batched call.
	joinedField = "joined"
)

// Fields of a run's hash. Those that end in a colon are followed by a step's name.
const (
	recordField = "record"
	// revisionField rises with every change that must not be made twice.
	revisionField = "revision"
	stateField    = "state"
	inputField    = "input"
	ticketField   = "ticket"
	stepField     = "step:"
	taskField     = "task:"
	jobField      = "job:"
	// deadlineField holds a job's deadline. The job's text guards its lease, so a heartbeat must not change that text.
	deadlineField   = "until:"
	resultField     = "result:"
	draftField      = "draft:"
	stepSkillsField = "skills:"
	// batchedCallField holds the id of the step's BatchedCall, until that is settled.
	batchedCallField = "batched_call:"
	// artifactField is followed by an artifact's name.
	artifactField = "artifact:"
	// changesField holds the latest protocol.Change of each step that has edited the run's checkout, oldest first.
	changesField = "changes"
	// correctionsField holds the protocol.Corrections of the run's result.
	correctionsField = "corrections"
	// stalledField is set while all of a run's jobs wait for a person.
	stalledField = "stalled"
	// referenceField holds a reference. A run that also has a record is a copy, and only keeps its source from being deleted.
	referenceField = "ref"
	// keptField is set on the runs in keptKey.
	keptField = "kept"
	// writeRecordField and pushRecordField belong to package posting.
	writeRecordField = "write"
	pushRecordField  = "push"
)

func stepSpendPrefix(step string) string { return "spend:" + step + ":" }

// budgetPrefix starts the counters of a step's or a pipeline's budget: those of its account, and tokensCounter.
func budgetPrefix(scope protocol.ScopedBudget) string {
	return "budget:" + strconv.Itoa(scope.Retries) + ":" + scope.Scope + ":"
}

const tokensCounter = "tokens"

// Fields of the hash of a batch or a single run, beside its cap's account.
const (
	lifecycleField = "gate"
	pauseField     = "pause"
	busyField      = "busy"
	eventsField    = "events"
	// jobsField is followed by a state, and counts the work's jobs in that state.
	jobsField = "jobs:"
	// enqueuedField counts the work's jobs that are in a wait queue, and lastWaitField is what the latest of them waits for.
	enqueuedField = "in_line"
	lastWaitField = "last_wait"
	// stalledRunsField counts the work's runs that have stalledField set.
	stalledRunsField = "stalled_runs"
	// ownOverrunField is the most that one of the work's calls cost above its worst case. allowanceField holds the
	// same amount until the next resume, and is added to the work's holds.
	ownOverrunField = "overrun"
	allowanceField  = "overrun_allowance"
	// batchedCallsField counts the work's batched calls, and batchedHeldField sums their holds. awaitedField holds the rest of a protocol.Awaited.
	batchedCallsField = "batched_calls"
	batchedHeldField  = "batched_held"
	awaitedField      = "awaited"
	// callsField counts the work's model calls in flight, and lastCallField is when the latest began.
	callsField    = "calls_in_flight"
	lastCallField = "last_call"
	// flexCallsField counts the work's flex calls in flight, and lastFlexField is when the latest began.
	flexCallsField = "flex_calls"
	lastFlexField  = "last_flex"
	// schemaRefusedField starts the names of the flags that are set once an agent's model has refused to enforce a step's schema.
	schemaRefusedField = "schema_refused:"
)

// Further fields of a batch's hash, beside its record and revision.
const (
	totalField = "total"
	// countField is followed by a status, and counts the runs that ended with it.
	countField        = "count:"
	reusedField       = "reused"
	endedField        = "ended"
	loadedField       = "loaded"
	pipelineField     = "pipeline"
	wasCancelledField = "was_cancelled"
	newResultsField   = "new_results"
	// overviewIntentsField counts the writes that the batch's overview has begun.
	overviewIntentsField = "overview_intents"
	// pilotField is set until a batch that uses provider batches has had a good answer. See Hold.Pilot.
	pilotField = "pilot"
	// replacingField is the position from which ReplacePrevious has yet to go on.
	replacingField = "replacing"
	// correctedField counts the corrections that people have made to the batch's runs.
	correctedField = "corrected"
	// reportedField is the batch's revision when it last emitted the event that only approvals are left.
	reportedField = "told"
	// probingField holds a breaker.Probing, and resumedField the time of the last resume.
	probingField = "probing"
	resumedField = "resumed"
	// answeredField and succeededField start the names of the times in a breaker.Suspect.
	answeredField  = "answered:"
	succeededField = "succeeded:"
	// cacheFillingField starts the names of the times in promptCache.filling.
	cacheFillingField = "cache_filling:"
)

func evidenceField(prefix, step, agent string) string { return prefix + step + ":" + agent }

// overrunField, in a day's account, is followed by an endpoint. The amount is added to the day's holds at that endpoint.
const overrunField = "overrun:"
