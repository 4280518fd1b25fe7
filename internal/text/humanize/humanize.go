// Package humanize formats numbers and names for people, in the same way for the terminal, reports, pages and replies.
package humanize

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"agentfleet/internal/text/option"
	"agentfleet/protocol"
)

var english = message.NewPrinter(language.English)

// Number gives "12,400".
func Number[N int | int64](n N) string { return english.Sprint(n) }

// Count gives "1 ticket" or "1,200 tickets".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Bytes gives "12 KB", "3.4 MB" or "1.2 GB".
func Bytes(n int64) string {
	switch {
	case n < 1e6:
		return english.Sprintf("%d KB", (n+999)/1e3)
	case n < 1e9:
		return english.Sprintf("%.1f MB", float64(n)/1e6)
	}
	return english.Sprintf("%.1f GB", float64(n)/1e9)
}

// Label turns needs_work into "Needs work".
func Label(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.ReplaceAll(name[size:], "_", " ")
}

// Duration gives "30ms", "1.5s" or "2m5s".
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Milliseconds is Duration for the unit that records use.
func Milliseconds(n int64) string { return Duration(time.Duration(n) * time.Millisecond) }

// Share is how many of a batch's tickets have one status.
type Share struct {
	Status  protocol.Status
	Tickets int
}

// Shares lists the statuses that any ticket has, in the order in which they are shown.
func Shares(c protocol.Counts) []Share {
	return slices.DeleteFunc([]Share{
		{protocol.Completed, c.Completed},
		{protocol.Partial, c.Partial},
		{protocol.Failed, c.Failed},
		{protocol.Skipped, c.Skipped},
		{protocol.Cancelled, c.Cancelled},
		{protocol.Pending, c.Pending},
	}, func(s Share) bool { return s.Tickets == 0 })
}

// StatusCounts gives "27 completed, 3 failed".
func StatusCounts(c protocol.Counts) string {
	var parts []string
	for _, share := range Shares(c) {
		parts = append(parts, Number(share.Tickets)+" "+string(share.Status))
	}
	return strings.Join(parts, ", ")
}

// Screening gives a sentence for each kind of text that was kept from the store and the model.
func Screening(s protocol.Screening, names option.Names) (sentences []string) {
	if s.Secrets > 0 {
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(s.Kinds)) {
			kinds = append(kinds, fmt.Sprintf("%s (%s)", kind, Number(s.Kinds[kind])))
		}
		sentences = append(sentences, fmt.Sprintf("%s redacted: %s", Count(s.Secrets, "secret"), strings.Join(kinds, ", ")))
	}
	advice := "; " + names.Find(option.IncludeRestricted) + names.Pick(" includes restricted text", " changes that")
	if s.RestrictedTickets > 0 {
		sentences = append(sentences, Count(s.RestrictedTickets, "restricted ticket")+" skipped for being confidential or having a security level"+advice)
	}
	if s.RestrictedComments > 0 {
		sentences = append(sentences, Count(s.RestrictedComments, "restricted comment")+" left out"+advice)
	}
	return sentences
}
