package protocol

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"strconv"
	"strings"
)

var (
	runPattern   = regexp.MustCompile(`^r-[a-z2-7]{8}(-0|-[1-9][0-9]{0,8})?$`)
	batchPattern = regexp.MustCompile(`^b-[a-z2-7]{8}$`)
	chatPattern  = regexp.MustCompile(`^c-[a-z2-7]{8}$`)
)

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) }

// NewRunID names a single run.
func NewRunID() string { return newID("r-") }

// NewBatchID names a batch.
func NewBatchID() string { return newID("b-") }

// NewChatID names a chat.
func NewChatID() string { return newID("c-") }

// TicketRunID names the run of a batch's ticket, so that a batch needs no list of its runs. Positions start at 1.
func TicketRunID(batch string, position int) string {
	return "r" + batch[1:] + "-" + strconv.Itoa(position)
}

// OverviewRunID names the run of a batch's after_batch steps.
func OverviewRunID(batch string) string { return TicketRunID(batch, 0) }

// BatchOf is the batch that TicketRunID was given.
func BatchOf(run string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(run, "r-"), "-")
	return "b-" + name
}

// TicketPosition is the position that TicketRunID was given.
func TicketPosition(run string) int64 {
	position, _ := strconv.ParseInt(run[strings.LastIndex(run, "-")+1:], 10, 64)
	return position
}

// WorkID is the id of the work whose cap, lifecycle and events the run shares: its batch, or else the run itself.
func (r Run) WorkID() string { return cmp.Or(r.Batch, r.ID) }

// IsRun reports whether text has the form of a run's id.
func IsRun(text string) bool { return runPattern.MatchString(text) }

// IsTicketRun reports whether text has the form of an id from TicketRunID.
func IsTicketRun(text string) bool { return IsRun(text) && strings.Count(text, "-") == 2 }

// IsBatch reports whether text has the form of a batch's id.
func IsBatch(text string) bool { return batchPattern.MatchString(text) }

// IsChat reports whether text has the form of a chat's id.
func IsChat(text string) bool { return chatPattern.MatchString(text) }

// NoSuchRun is the refusal for an id that names no run.
func NoSuchRun(id string) error {
	if IsBatch(id) {
		return Refuse(NotFound, "%s is a batch, not a run%s", id, Advice("; use `agentfleet batch` for it"))
	}
	return noSuch("run", id, "run list")
}

// NoSuchBatch is the refusal for an id that names no batch.
func NoSuchBatch(id string) error {
	if IsRun(id) {
		return Refuse(NotFound, "%s is a run, not a batch%s", id, Advice("; use `agentfleet run` for it"))
	}
	return noSuch("batch", id, "batch list")
}

// NoSuchWork is the refusal for an id that names neither a run nor a batch.
func NoSuchWork(id string) error { return noSuch("run or batch", id, "batch list") }

// NoSuchChat is the refusal for an id that names no chat.
func NoSuchChat(id string) error { return noSuch("chat", id, "chat --list") }

func noSuch(kind, id, listCommand string) error {
	return Refuse(NotFound, "there is no %s %.40q%s", kind, id, Advice("; `agentfleet %s` shows those that exist", listCommand))
}
