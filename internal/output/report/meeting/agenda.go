// Package meeting works out what a planning meeting needs from a batch: whether the sprint can start, what to settle
// first, who must answer what, and the batch's facts in words. Its lists are bounded, and its texts are not escaped.
package meeting

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	linesShown = 20
	keysShown  = 6
	// These widths, in columns, keep a line readable whatever a tracker holds.
	titleWidth = 80
	nameWidth  = 40
)

// Agenda is a batch as a meeting goes through it.
type Agenda struct {
	// Answer, First and Questions are empty unless the pipeline judges whether tickets are ready.
	Answer    Answer
	First     List[Item]
	Questions List[Person]

	Waits, Overdue, Duplicates List[string]
	Graph                      Graph
	Load                       Load
}

// List is the start of a list, with the number of items that are left out.
type List[T any] struct {
	Shown []T
	More  int
}

// Cut shortens the list. The result does not keep the rest in memory.
func (l List[T]) Cut(most int) List[T] {
	shown := min(most, len(l.Shown))
	return List[T]{slices.Clone(l.Shown[:shown]), l.More + len(l.Shown) - shown}
}

func listOf[From, To any](items []From, most int, word func(From) To) List[To] {
	list := List[To]{More: max(0, len(items)-most)}
	for _, item := range items[:len(items)-list.More] {
		list.Shown = append(list.Shown, word(item))
	}
	return list
}

// sprint is a batch's tickets, joined with its facts.
type sprint struct {
	protocol.Facts
	batch   *spool.Batch
	tickets []*Standing
	byKey   map[string]*Standing
	open    []*Standing
	// usualSize stands in for a missing estimate.
	usualSize float64
	// noun is what the texts call the batch.
	noun  string
	waits waitGraph
	twins []pair
}

// New arranges a batch, given the standing of each of its tickets in order. It reads only the tickets that it shows.
func New(batch *spool.Batch, tickets []*Standing) Agenda {
	s := &sprint{batch: batch, tickets: tickets, byKey: make(map[string]*Standing, len(tickets)), noun: "batch"}
	if batch.Facts != nil {
		s.Facts = *batch.Facts
	}
	for place, t := range tickets {
		if s.byKey[t.Key], t.place = t, place; t.isOpen() {
			s.open = append(s.open, t)
		}
	}
	s.usualSize, s.waits, s.twins = medianPoints(s.open), newWaitGraph(s.Facts), s.pairs()
	var a Agenda
	if judgesReadiness(batch.BatchView, tickets) {
		if !s.Limited {
			s.noun = "sprint"
		}
		ranked := s.rank()
		a.Answer, a.First, a.Questions = s.answer(ranked, batch.DryRun), s.settleFirst(ranked), s.questions(ranked)
	}
	blockers := s.blockers()
	a.Waits, a.Graph = s.waitLines(blockers), s.draw(blockers)
	a.Overdue, a.Duplicates, a.Load = listOf(s.Overdue, linesShown, s.overdueLine), listOf(s.twins, linesShown, s.pairLine), s.load()
	return a
}

// judgesReadiness goes by the verdicts. Until there is a result, only the pipeline's name can tell.
func judgesReadiness(batch protocol.BatchView, tickets []*Standing) bool {
	if !slices.ContainsFunc(tickets, func(t *Standing) bool { return t.hasResult }) {
		return batch.Pipeline == "sprint-scan"
	}
	return slices.ContainsFunc(tickets, (*Standing).Judged) &&
		!slices.ContainsFunc(tickets, func(t *Standing) bool { return t.verdict != "" && !t.Judged() })
}

// named reads `APP-3 “Offer wallet payments” (In Progress, dev-1)`. Empty parts are left out.
func named(key, title string, notes ...string) string {
	text := short(key)
	if title = sanitize.Line(title, titleWidth); title != "" {
		text += " “" + title + "”"
	}
	if note := join(", ", notes...); note != "" {
		text += " (" + note + ")"
	}
	return text
}

// keyList reads "APP-1, APP-2 and APP-3".
func keyList(keys []string) string {
	if last := len(keys) - 1; last > 0 && last < keysShown {
		return sanitize.List(keys[:last], last) + " and " + sanitize.List(keys[last:], 1)
	}
	return sanitize.List(keys, keysShown)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func short(name string) string { return sanitize.Line(name, nameWidth) }

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// counted reads "1 ticket waits" or "2 tickets wait".
func counted(n int, one, many string) string { return humanize.Number(n) + " " + agree(n, one, many) }

func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func decimal(amount float64) string {
	if amount >= 1000 && amount < math.MaxInt32 {
		return humanize.Number(int(math.Round(amount)))
	}
	return strconv.FormatFloat(math.Round(amount*100)/100, 'g', -1, 64)
}

func points(amount float64) string {
	if amount == 1 {
		return "1 point"
	}
	return decimal(amount) + " points"
}
