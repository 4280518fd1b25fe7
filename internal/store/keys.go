package store

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"regexp"
	"strconv"
	"strings"

	"agentfleet/protocol"
)

// Every key and field of the stored format is named in this file. Times are microseconds since 1970
// by the store's clock, and money is protocol.Money.

// Keys that the whole fleet shares.
const (
	// fleetKey is a hash of fleet-wide settings.
	fleetKey = "fleet"
	// dueKey is a sorted set of Timers by time: the outbox, the leases and the timers in one.
	dueKey = "due"
	// runsKey and batchesKey are sorted sets of ids by time of starting.
	runsKey    = "runs"
	batchesKey = "batches"
	// activeKey and finishedKey divide the batches and single runs between them, by time.
	activeKey   = "active"
	finishedKey = "finished"
	// approvalsKey is a sorted set of the Timers of jobs that wait for a person, by time of asking.
	approvalsKey = "approvals"
	// stagedKey is a sorted set of the runs that may have a write to apply, by time of ending.
	stagedKey = "staged"
	// threadsKey is a sorted set of the names of Threads, by last use.
	threadsKey = "threads"
	// chatsKey is a sorted set of the chats by last use, and idleChatsKey of those with no open turn.
	chatsKey     = "chats"
	idleChatsKey = "idle_chats"
	// claimsKey is a sorted set of the names of Claims, by time.
	claimsKey = "claims"
	// errandsKey is a sorted set of the ids of errands, by when they are due.
	errandsKey = "errands"
	// triggersKey is a hash of the triggers' state.
	triggersKey = "triggers"
	// skillsKey is a hash of the skills' records.
	skillsKey = "skills"
	// linesKey is a hash of the number of jobs in each line.
	linesKey = "lines"
	// metricsKey is a hash of the fleet's counters, each under a JSON array of its name and labels.
	metricsKey = "metrics"
	// workersKey is a hash of the workers' announcements.
	workersKey = "workers"
	// daysKey is a sorted set of the days with spend, and ledgersKey of those whose calls are still kept.
	daysKey    = "days"
	ledgersKey = "ledgers"
)

// workKey is the hash of a run or a batch.
func workKey(id string) string { return "work:" + id }

// transcriptKey is a list of protocol.Entry.
func transcriptKey(job JobID) string { return "transcript:" + job.Run + ":" + job.Step }

// artifactsKey is a hash of the contents of a run's artifacts, by name.
func artifactsKey(run string) string { return "artifacts:" + run }

// eventsKey is a bounded list of protocol.Event.
func eventsKey(owner string) string { return "events:" + owner }

// parkedKey is a sorted set of the Timers of a paused owner's jobs.
func parkedKey(owner string) string { return "parked:" + owner }

// openKey is a sorted set of the Timers of a batch's runs that have not ended, by position, and
// waitingKey of those among them that the window has not admitted.
func openKey(batch string) string    { return "open:" + batch }
func waitingKey(batch string) string { return "waiting:" + batch }

// resultsKey is a sorted set of the completed runs with one protocol.Scan's Subject, by their batch's start.
func resultsKey(subject string) string { return "results:" + subject }

// likeResultsKey is the part of resultsKey that has one Scan's Definitions.
func likeResultsKey(subject, definitions string) string {
	return resultsKey(subject) + ":" + definitions
}

// ticketRunsKey is a sorted set of the runs on the ticket with a key, by time of submission.
func ticketRunsKey(key string) string { return "ticket:" + strings.ToLower(key) }

// threadKey is a hash of a Thread, as its body, and a random revision.
func threadKey(name string) string { return "thread:" + name }

// chatKey is the hash of a chat, and turnsKey a list of its ended protocol.Turn.
func chatKey(id string) string  { return "chat:" + id }
func turnsKey(id string) string { return "turns:" + id }

// claimKey is a hash with a Claim as its body. Its name is a digest, since a key is any text of the caller's.
func claimKey(name string) string { return "claim:" + name }
func claimName(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

// markKey is a hash whose body is the time of a Receipt or of a label. It expires as a claim does.
func markKey(key string) string  { return claimKey(markName(key)) }
func markName(key string) string { return "mark-" + claimName(key) }

// errandKey is a hash of a protocol.OutboxTask, as its body, and its holder's token, as its revision.
func errandKey(id string) string { return "errand:" + id }

// snapshotKey is a hash of a protocol.Snapshot and the number of owners that use it.
func snapshotKey(hash string) string { return "snapshot:" + hash }

// lineKey is a sorted set of the Timers of jobs that wait for the same thing, first served first.
func lineKey(line string) string { return "line:" + line }

// suspectsLine, followed by a batch's id, is the line of its suspended jobs.
const suspectsLine = "suspects:"

// periodKey is the hash of the account of a day (2026-12-01) or a month (2026-12).
func periodKey(period string) string { return "period:" + period }

// ledgerKey is a list of a day's protocol.Call, and totalsKey a hash of their sums.
func ledgerKey(day string) string { return "ledger:" + day }
func totalsKey(day string) string { return "totals:" + day }

// endpointOf names a model at its address, so that one server's refusals and bills say nothing of another's.
func endpointOf(model protocol.Model) string {
	return fmt.Sprintf("%s@%08x", model.Name(), crc32.ChecksumIEEE([]byte(model.Provider.BaseURL)))
}

// trafficKey is the hash behind an endpoint's budget.Traffic, and historyKey behind a budget.History.
func trafficKey(endpoint string) string     { return "traffic:" + endpoint }
func historyKey(model, agent string) string { return "history:" + model + ":" + agent }

// Fields of the fleet's hash.
const (
	formatField       = "format"
	modeField         = "mode"
	dailyLimitField   = "daily_limit"
	monthlyLimitField = "monthly_limit"
	// budgetsField holds a budgetRecord, and epochField a random text by which a loss of all data shows.
	budgetsField = "budgets"
	epochField   = "epoch"
	// These pace writes, and are followed by a tracker's name: the next turn, and the hour's start and count.
	trackerNextField  = "tracker_next:"
	trackerHourField  = "tracker_hour:"
	trackerCountField = "tracker_count:"
)

// Fields of the skills' hash, each followed by a skill's name.
const (
	skillUsesField      = "uses:"
	skillSuccessesField = "successes:"
	skillDisabledField  = "disabled:"
)

// Fields of the triggers' hash, each followed by a trigger's name.
const (
	scheduleField   = "schedule:"
	lastFiringField = "last:"
	lastWorkField   = "work:"
)

// Fields of a snapshot's hash.
const (
	bodyField = "body"
	usesField = "uses"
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
	// untilField is when a job's timer is due. It stands apart from the job so that heartbeats
	// leave the job, which is the lease guard, unchanged.
	untilField      = "until:"
	resultField     = "result:"
	draftField      = "draft:"
	stepSkillsField = "skills:"
	// artifactField is followed by an artifact's name.
	artifactField = "artifact:"
	// stalledField is set while all of a run's jobs wait for a person.
	stalledField = "stalled"
	// writeField holds a WriteRecord.
	writeField = "write"
)

// Fields of an owner's hash: a batch's, or a single run's own.
const (
	gateField   = "gate"
	pauseField  = "pause"
	busyField   = "busy"
	eventsField = "events"
	// jobsField is followed by a state, and counts the owner's jobs in it.
	jobsField = "jobs:"
	// inLineField counts the owner's jobs that are in a line, and lastWaitField is the latest one's reason.
	inLineField   = "in_line"
	lastWaitField = "last_wait"
	// stalledRunsField counts the owner's runs that have stalledField set.
	stalledRunsField = "stalled_runs"
	// ownOverrunField is the most that one of the owner's calls cost above its worst case. Its holds
	// allow for as much, in allowanceField, until a resume.
	ownOverrunField = "overrun"
	allowanceField  = "overrun_allowance"
	capAccount      = "cap:"
	capField        = capAccount + "limit"
)

// Further fields of a batch's hash, beside its record and revision.
const (
	totalField        = "total"
	countField        = "count:"
	reusedField       = "reused"
	endedField        = "ended"
	loadedField       = "loaded"
	pipelineField     = "pipeline"
	wasCancelledField = "was_cancelled"
	// toldField is the revision at which the batch last had only approvals left.
	toldField = "told"
	// probingField holds a breaker.Probing, and resumedField the time of the last resume.
	probingField = "probing"
	resumedField = "resumed"
	// answeredField and succeededField start the names of the times in a breaker.Suspect.
	answeredField  = "answered:"
	succeededField = "succeeded:"
)

func evidenceField(prefix, step, agent string) string { return prefix + step + ":" + agent }

// Further fields of a chat's hash, beside its record, revision, total of ended turns and cap account.
const (
	titleField     = "title"
	openTurnField  = "open"
	forgottenField = "forgotten"
	updatedField   = "updated"
)

// Counters. An account's follow its prefix; those of spend follow a step's or a total's.
const (
	spentCounter      = "spent"
	heldCounter       = "held"
	tokensCounter     = "tokens"
	callsCounter      = "calls"
	inputCounter      = "input_tokens"
	cacheReadCounter  = "cache_read_tokens"
	cacheWriteCounter = "cache_write_tokens"
	outputCounter     = "output_tokens"
	costCounter       = "cost"
	estimatedCounter  = "estimated_cost"
	boundCounter      = "input_bound"
	peakCounter       = "peak_output_tokens"
)

// overrunField, in a day's account, is followed by an endpoint. It is what holds add for calls that cost more than their worst case.
const overrunField = "overrun:"

// Fields of a model's traffic.
const (
	inFlightField = "in_flight"
	nextField     = "next"
	blockedField  = "blocked_until"
	acceptedField = "accepted"
	periodField   = "period"
	// bucketField is followed by the number of a stretch of time.
	bucketField = "tokens:"
)

func stepSpendPrefix(step string) string { return "spend:" + step + ":" }

func budgetPrefix(scope protocol.ScopedBudget) string {
	return "budget:" + strconv.Itoa(scope.Retries) + ":" + scope.Scope + ":"
}

var stepPattern = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

const idLength = 10

// ownerOf is the id of what a run's cap, pause and events belong to: its batch, or else itself.
func ownerOf(id string) string {
	if len(id) > idLength {
		return "b" + id[1:idLength]
	}
	return id
}

func positionOf(ticketRun string) int64 {
	position, _ := strconv.ParseInt(ticketRun[idLength+1:], 10, 64)
	return position
}
