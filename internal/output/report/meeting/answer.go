package meeting

import (
	"fmt"
	"slices"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// tooMuchHeld is the share of the open work, at which a sprint no longer counts as ready.
const tooMuchHeld = 1.0 / 3

// Answer says whether the sprint can start.
type Answer struct {
	Headline, Detail string
	// Tone is bad, warn, good or plain.
	Tone string
}

func (s *sprint) answer(ranked []*entry, dryRun bool) Answer {
	if len(s.open) == 0 {
		return s.nothingOpen()
	}
	var held []string
	quickOnes := 0
	for _, e := range ranked {
		switch e.need {
		case serious:
			held = append(held, e.Key)
		case quick:
			quickOnes++
		case nothing:
		}
	}
	behind := slices.DeleteFunc(s.waits.behind(held...), func(key string) bool { return s.byKey[key] == nil || !s.byKey[key].isOpen() })
	unjudged, anyJudged := s.unjudged(dryRun), slices.ContainsFunc(s.open, (*Standing).Judged)
	a := Answer{Detail: join(" ", s.heldSentence(held, behind), unjudged)}
	if !anyJudged && held != nil {
		a.Detail = unjudged + " Going by their links alone, " + s.heldSentence(held, behind)
	}
	switch {
	case anyJudged && s.shareOf(slices.Concat(held, behind)) >= tooMuchHeld:
		a.Headline, a.Tone = "The sprint is not ready to start.", "bad"
	case unjudged != "" || s.Limited || s.waitsOnSkipped():
		a.Headline, a.Tone = "It is not known yet whether the sprint is ready.", "plain"
	case held != nil:
		a.Headline, a.Tone = "Most of the sprint can start, but not all.", "warn"
	case quickOnes == 0:
		a = Answer{"The sprint can start.", agree(len(s.open), "Its one open ticket is", "All "+s.openTickets()+" are") + " ready.", "good"}
	default:
		a = Answer{"The sprint can start.", "Nothing holds up its " + s.openTickets() + ".", "good"}
	}
	if s.Limited {
		a.Detail = join(" ", a.Detail, "The limit left the other tickets unread.")
	}
	if quickOnes > 0 && anyJudged {
		a.Detail += " " + counted(quickOnes, "ticket needs", "tickets need") + " a few minutes' attention."
	}
	if unseen := s.unfinishedSkipped(); unseen > 0 {
		a.Detail = join(" ", a.Detail, "This leaves out "+counted(unseen, "unfinished ticket that was", "unfinished tickets that were")+" skipped.")
	}
	return a
}

// waitsOnSkipped reports whether a ticket waits on one that is in the batch, and that nobody has judged.
func (s *sprint) waitsOnSkipped() bool {
	return slices.ContainsFunc(s.Waits, func(w protocol.Wait) bool { return s.byKey[w.On] != nil && s.byKey[w.On].status == protocol.Skipped })
}

func (s *sprint) openTickets() string { return humanize.Count(len(s.open), "open ticket") }

func (s *sprint) nothingOpen() Answer {
	switch {
	case len(s.tickets) == 0:
		return Answer{}
	case s.unfinishedSkipped() > 0:
		return Answer{"It is not known whether the sprint is ready.", "Every unfinished ticket was skipped.", "plain"}
	}
	return Answer{"Nothing is left to start.", "Every ticket is finished.", "good"}
}

func (s *sprint) unfinishedSkipped() (count int) {
	for _, t := range s.tickets {
		if t.status == protocol.Skipped && !t.done {
			count++
		}
	}
	return count
}

// unjudged is empty if every open ticket has a verdict to rely on. A partial result's "ready" is not one.
func (s *sprint) unjudged(dryRun bool) string {
	const failed, cancelled, pending, dry, incomplete = "failed", "cancelled", "still to do", "left for a real run", "answered in part"
	causes, total := map[string]int{}, 0
	for _, t := range s.open {
		switch {
		case t.Judged() && (t.status == protocol.Completed || t.verdictNeed() == serious):
			continue
		case t.status == protocol.Failed:
			causes[failed]++
		case t.status == protocol.Cancelled:
			causes[cancelled]++
		case dryRun:
			causes[dry]++
		case !t.status.Ended():
			causes[pending]++
		default:
			causes[incomplete]++
		}
		total++
	}
	if total == 0 {
		return ""
	}
	if causes[dry] == len(s.open) {
		return "A dry run judges no ticket."
	}
	var parts []string
	for _, cause := range []string{failed, cancelled, pending, dry, incomplete} {
		if causes[cause] > 0 {
			parts = append(parts, humanize.Number(causes[cause])+" "+cause)
		}
	}
	return fmt.Sprintf("%s of %s %s no verdict (%s).", humanize.Number(total), s.openTickets(), agree(total, "has", "have"), join(", ", parts...))
}

// heldSentence reads "3 of 12 open tickets must be settled first, and 2 more wait on them: 21 of 60 points."
func (s *sprint) heldSentence(held, behind []string) string {
	if held == nil {
		return ""
	}
	text := humanize.Number(len(held)) + " of " + s.openTickets() + " must be settled first"
	if len(behind) > 0 {
		text += ", and " + counted(len(behind), "more waits", "more wait") + agree(len(held), " on it", " on them")
	}
	var all float64
	for _, t := range s.open {
		all += t.estimate()
	}
	if amount := s.pointsOf(held) + s.pointsOf(behind); amount > 0 {
		text += ": " + decimal(amount) + " of " + points(all)
	}
	return text + "."
}

// shareOf goes by size or by the number of tickets, whichever gives more.
func (s *sprint) shareOf(keys []string) float64 {
	var part, all float64
	for _, key := range keys {
		part += s.size(s.byKey[key])
	}
	for _, t := range s.open {
		all += s.size(t)
	}
	return max(part/all, float64(len(keys))/float64(len(s.open)))
}
