package meeting

import (
	"encoding/json"
	"slices"
	"strings"
	"unique"

	"agentfleet/internal/output/finding"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// These are the verdicts of a judge of readiness, and the costs that it gives to a ticket's gaps.
const (
	ready, needsWork, blocked = "ready", "needs work", "blocked"
	noGap, minutes, days      = "none", "minutes", "days"
)

// Standing is what ranks a ticket. An agenda has one for each of a batch's tickets, so it holds none of their sentences.
type Standing struct {
	Key              string
	points           *float64
	priority, person string
	status           protocol.Status
	verdict, gap     string
	// confirmed holds the folded keys of the duplicates that the judge confirmed. It is nil if no judge ruled on them.
	confirmed []string
	// place is the ticket's in its batch, and asks counts its questions.
	place, asks     int
	done, hasResult bool
}

// Ticket is the part of a ticket's result that an agenda shows.
type Ticket struct {
	Standing
	Title, URL, Run string
	protocol.Planning
	reason    string
	questions []string
}

// TicketOf reads a ticket's result. A var that is missing, made up by a dry run or of another type counts as not given.
func TicketOf(v protocol.TicketView, dryRun bool) *Ticket {
	t := &Ticket{Title: v.Title, URL: v.URL, Run: v.Run, Planning: v.Planning}
	// The assignee is spelled as in the load, so that "Unassigned" is nobody.
	t.Assignee = strings.Join(ticket.People(protocol.Ticket{Assignee: v.Assignee}), ", ")
	t.Standing = Standing{Key: v.Key, points: v.Points, priority: shared(v.Priority), person: shared(ticket.Fold(t.Assignee)), status: v.Status, done: v.Done}
	if t.hasResult = v.Status.Answered() && (!dryRun || v.Reused()); !t.hasResult {
		return t
	}
	word := func(name string) string { return shared(strings.Join(ticket.Words(read[string](v.Vars[name])), " ")) }
	t.verdict, t.gap, t.reason = word("verdict"), word(finding.GapCost), strings.TrimSpace(read[string](v.Vars["reason"]))
	t.questions = slices.DeleteFunc(read[[]string](v.Vars["questions"]), func(question string) bool { return strings.TrimSpace(question) == "" })
	t.asks = len(t.questions)
	if c := v.Corrections.Of("verdict"); c != nil && !c.Right {
		// The judge's reason and cost are those of the verdict that was overruled.
		if t.reason = humanize.Correction(*c); v.Corrections.Of(finding.GapCost) == nil {
			t.gap = ""
		}
	}
	t.confirmed = read[[]string](v.Vars[finding.Duplicates])
	for i, key := range t.confirmed {
		t.confirmed[i] = ticket.Fold(key)
	}
	return t
}

// shared keeps one copy of a word that many tickets have.
func shared(word string) string { return unique.Make(word).Value() }

// ticket reads a ticket from the batch again, in order to show it.
func (s *sprint) ticket(t *Standing) *Ticket {
	return TicketOf(s.batch.Tickets.At(t.place), s.batch.DryRun)
}

// ticketWith is empty for a key that the batch does not have.
func (s *sprint) ticketWith(key string) *Ticket {
	if t := s.byKey[key]; t != nil {
		return s.ticket(t)
	}
	return &Ticket{}
}

func read[T any](raw json.RawMessage) (value T) {
	if json.Unmarshal(raw, &value) != nil {
		return *new(T)
	}
	return value
}

func (t *Standing) isOpen() bool { return t.status != protocol.Skipped && !t.done }

// Judged reports whether the ticket has a verdict on its readiness.
func (t *Standing) Judged() bool {
	return t.verdict == ready || t.verdict == needsWork || t.verdict == blocked
}

// Confirms reports whether the judge took the ticket with the given key for the same work.
func (t *Standing) Confirms(key string) bool {
	return len(t.confirmed) > 0 && slices.Contains(t.confirmed, ticket.Fold(key))
}

// Owner names the assignee, or says that there is none.
func (t *Ticket) Owner() string { return owner(t.Assignee) }

func owner(name string) string {
	if name = short(name); name == "" {
		return "Unassigned"
	}
	return name
}

func (t *Standing) estimate() float64 {
	if t.points == nil {
		return 0
	}
	return max(0, *t.points)
}

// medianPoints is 1 if no ticket has an estimate, so that all tickets then weigh the same.
func medianPoints(tickets []*Standing) float64 {
	var estimates []float64
	for _, t := range tickets {
		if t.estimate() > 0 {
			estimates = append(estimates, t.estimate())
		}
	}
	if estimates == nil {
		return 1
	}
	slices.Sort(estimates)
	return estimates[(len(estimates)-1)/2]
}

// size is never zero, so that priority still orders the tickets that were estimated at no points.
func (s *sprint) size(t *Standing) float64 {
	const least = 0.25
	if t.points == nil {
		return s.usualSize
	}
	return max(least, t.estimate())
}
