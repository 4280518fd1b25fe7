package protocol

import (
	"crypto/rand"
	"regexp"
	"strconv"
	"strings"
)

var (
	runPattern   = regexp.MustCompile(`^r-[a-z2-7]{8}(-[1-9][0-9]{0,8})?$`)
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

// IsRun reports whether text has the form of a run's id.
func IsRun(text string) bool { return runPattern.MatchString(text) }

// IsBatch reports whether text has the form of a batch's id.
func IsBatch(text string) bool { return batchPattern.MatchString(text) }

// IsChat reports whether text has the form of a chat's id.
func IsChat(text string) bool { return chatPattern.MatchString(text) }
