package humanize

import (
	"cmp"
	"fmt"
	"time"

	"agentfleet/protocol"
)

// Awaited words the calls that wait for provider batches, and is empty if none does. The noun names the work that the
// calls belong to. The headline holds no text from a provider, but the details do, so they must be escaped.
func Awaited(noun string, work protocol.Summary) (headline string, details []string) {
	awaited := work.Awaited
	if awaited == nil {
		return "", nil
	}
	headline = fmt.Sprintf("The %s awaits %s, for which %s is held.", noun, Count(awaited.Calls, "call"), awaited.Held)
	if stopped := work.Status == protocol.Paused || work.Status.Ended(); stopped && len(awaited.ProviderBatches) > 0 {
		headline += " What was sent is still at the provider, and what it answers is kept and charged."
	}
	unsent := awaited.Calls
	for _, batch := range awaited.ProviderBatches {
		line := fmt.Sprintf("Provider batch %s: %s at %s, sent %s", cmp.Or(batch.ID, "(not confirmed yet)"), Count(batch.Calls, "call"),
			batch.Model, batch.SentAt.UTC().Format("2006-01-02 15:04 MST"))
		if batch.Cancelling {
			line += ", being cancelled"
		}
		details, unsent = append(details, line), unsent-batch.Calls
	}
	if unsent > 0 {
		details = append(details, "Not sent yet: "+Count(unsent, "call"))
	}
	if awaited.CapForAll > 0 {
		details = append(details, Rounds(awaited.CapForAll))
	}
	if awaited.Trouble != "" {
		details = append(details, Trouble(awaited.Trouble))
	}
	return headline, details
}

// Trouble words the Trouble of a protocol.Awaited.
func Trouble(cause string) string {
	return "The latest request about a provider batch failed: " + cause
}

// Rounds words the CapForAll of a protocol.Awaited.
func Rounds(capForAll protocol.Money) string {
	return fmt.Sprintf("The cap splits the tickets into several rounds, since each call holds its worst case. Raise it to about %s to send the rest together.", capForAll)
}

// Savings gives a sentence for each means of saving that made a difference. A dry run pays for nothing, so it says
// only what reusing results would save a real run.
func Savings(work protocol.Summary) (sentences []string) {
	add := func(format string, amount protocol.Money) {
		if amount > 0 {
			sentences = append(sentences, fmt.Sprintf(format, amount))
		}
	}
	if work.DryRun {
		add("Reusing results would save %s, which they cost when they were bought.", work.Saved.Changed)
		return sentences
	}
	add("The prompt cache saved %s.", work.Saved.Cache)
	add("Writing the prompt cache cost %s more than reading it saved.", work.Saved.CacheLoss)
	add("Reusing results saved %s, which they cost when they were bought.", work.Saved.Changed)
	add("Economy saved %s.", work.Saved.Economy)
	if work.Economy {
		// A call at half price saves as much as it costs.
		add("%s was billed at the usual price.", work.Cost-work.EstimatedCost-work.Saved.Economy)
	}
	return sentences
}

// Since says when a wait began. It has the day, since economy work can wait for more than one.
func Since(start time.Time) string { return "since " + start.UTC().Format("Jan 2 15:04 UTC") }
