package meeting

import (
	"cmp"
	"slices"
	"strings"

	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	firstShown = 5
	// recountSteps bounds the time that goes into exact stakes, which would otherwise be quadratic. It is enough for
	// every ticket of a real sprint.
	recountSteps = 100_000
	reasonWidth  = 400
)

// need is how much settling a ticket needs before work on it starts.
type need int

const (
	nothing need = iota
	// quick is a gap of minutes, or a blocker to look up.
	quick
	// serious means that the ticket cannot start, or that starting it would waste days.
	serious
)

// entry is an open ticket with what ranks it.
type entry struct {
	*Standing
	need  need
	stake float64
	// twin is a confirmed duplicate, which is settled under this ticket.
	twin *pair
	// covered marks a ticket whose only trouble is a cycle, which is settled under a ticket that ranks higher.
	covered bool
}

func byStake(a, b *entry) int {
	return cmp.Or(cmp.Compare(b.need, a.need), cmp.Compare(b.stake, a.stake), trueFirst(a.verdict == blocked, b.verdict == blocked))
}

// verdictNeed takes a gap that the judge put no cost on for a serious one.
func (t *Standing) verdictNeed() need {
	switch {
	case t.verdict == blocked, t.gap == days, t.verdict == needsWork && t.gap != minutes && t.gap != noGap:
		return serious
	case t.verdict == needsWork:
		return quick
	}
	return nothing
}

// rank orders the open tickets by their need, and then by their stake: the ticket's size times its priority, plus the
// same for each ticket that waits on it.
func (s *sprint) rank() []*entry {
	weights, byPriority, whole := make(map[string]float64, len(s.open)), map[string]float64{}, 0.0
	for _, t := range s.open {
		if byPriority[t.priority] == 0 {
			byPriority[t.priority] = priorityWeight(t.priority)
		}
		weights[t.Key] = s.size(t) * byPriority[t.priority]
		whole += weights[t.Key]
	}
	twins := map[string]*pair{}
	for i, p := range s.twins {
		if p.confirmed && twins[p.ticket.Key] == nil {
			twins[p.ticket.Key] = &s.twins[i]
		}
	}
	atMost := s.waits.sums(weights, whole)
	ranked := make([]*entry, len(s.open))
	for i, t := range s.open {
		e := &entry{Standing: t, need: t.verdictNeed(), stake: atMost(t.Key), twin: twins[t.Key]}
		waits := s.waits.of[t.Key]
		if slices.ContainsFunc(waits, notFound) {
			e.need = max(e.need, quick)
		}
		if e.twin != nil || slices.ContainsFunc(waits, outside) {
			e.need = serious
		}
		if s.waits.cycle[t.Key] != 0 {
			e.need, e.covered = serious, e.need != serious
		}
		ranked[i] = e
	}
	s.uncoverCycles(ranked)
	slices.SortStableFunc(ranked, byStake)
	s.recount(ranked, weights)
	return ranked
}

// uncoverCycles leaves each cycle one ticket to be settled under. A ticket with a trouble of its own serves if there is one.
func (s *sprint) uncoverCycles(entries []*entry) {
	named := map[int]bool{}
	for _, e := range entries {
		if !e.covered {
			named[s.waits.cycle[e.Key]] = true
		}
	}
	for _, e := range entries {
		if cycle := s.waits.cycle[e.Key]; e.covered && !named[cycle] {
			e.covered, named[cycle] = false, true
		}
	}
}

// recount gives the leading tickets their exact stakes, and orders them again among themselves.
func (s *sprint) recount(ranked []*entry, weights map[string]float64) {
	var places []int
	var leading []*entry
	for i, steps := 0, 0; i < len(ranked) && steps < recountSteps; i++ {
		if e := ranked[i]; !e.covered {
			e.stake = weights[e.Key]
			for _, key := range s.waits.behind(e.Key) {
				e.stake, steps = e.stake+weights[key], steps+1+len(s.waits.on[key])
			}
			places, leading = append(places, i), append(leading, e)
		}
	}
	slices.SortStableFunc(leading, byStake)
	for i, place := range places {
		ranked[place] = leading[i]
	}
}

// Item is a ticket to settle first.
type Item struct {
	*Ticket
	// Why says what ranks the ticket, and Settle what is wrong with it.
	Why, Settle string
	// Tone is bad or warn.
	Tone string
}

// settleFirst is empty until a ticket has been judged, since it would only repeat the waits.
func (s *sprint) settleFirst(ranked []*entry) List[Item] {
	if !slices.ContainsFunc(s.open, (*Standing).Judged) {
		return List[Item]{}
	}
	unsettled := slices.DeleteFunc(slices.Clone(ranked), func(e *entry) bool { return e.need == nothing || e.covered })
	return listOf(unsettled, firstShown, func(e *entry) Item {
		t := s.ticket(e.Standing)
		item := Item{Ticket: t, Why: s.why(e), Settle: s.toSettle(e, t), Tone: "warn"}
		if e.need == serious {
			item.Tone = "bad"
		}
		return item
	})
}

// why reads "Blocked; 8 points; priority High; 2 tickets (5 points) wait on it."
func (s *sprint) why(e *entry) string {
	parts := []string{e.state()}
	if e.points != nil {
		parts = append(parts, points(e.estimate()))
	}
	if e.priority != "" {
		parts = append(parts, "priority "+short(e.priority))
	}
	if behind := s.waits.behind(e.Key); len(behind) > 0 {
		waiting := counted(len(behind), "ticket", "tickets")
		if amount := s.pointsOf(behind); amount > 0 {
			waiting += " (" + points(amount) + ")"
		}
		parts = append(parts, waiting+agree(len(behind), " waits on it", " wait on it"))
	}
	return join("; ", parts...) + "."
}

func (s *sprint) pointsOf(keys []string) (sum float64) {
	for _, key := range keys {
		if t := s.byKey[key]; t != nil {
			sum += t.estimate()
		}
	}
	return sum
}

func (e *entry) state() string {
	switch {
	case e.verdict == blocked:
		return "Blocked"
	case e.gap == days:
		return "Gaps would cost days"
	case e.verdict == needsWork && e.gap == minutes:
		return "Gaps would cost minutes"
	case e.verdict == needsWork:
		return "Needs work"
	case e.verdict == ready:
		return "Ready in itself"
	}
	return "Not judged"
}

func (s *sprint) toSettle(e *entry, t *Ticket) string {
	var sentences []string
	if e.verdictNeed() != nothing {
		reason := t.reason
		if reason == "" && len(t.questions) > 0 {
			reason = t.questions[0]
		}
		sentences = append(sentences, sanitize.Line(reason, reasonWidth))
	}
	if cycle := s.waits.cycle[e.Key]; cycle != 0 {
		sentences = append(sentences, cycleLine(s.Cycles[cycle-1]))
	}
	for _, matters := range []func(*protocol.Wait) bool{outside, notFound} {
		// The judge's reason for a blocked ticket mostly names the blocker already.
		if i := slices.IndexFunc(s.waits.of[e.Key], matters); i >= 0 && (e.verdict != blocked || !mentions(t.reason, s.waits.of[e.Key][i].On)) {
			w := s.waits.of[e.Key][i]
			sentences = append(sentences, "It waits on "+named(w.On, "", s.blockerState(w))+".")
		}
	}
	if e.twin != nil {
		if _, twin := s.readPair(*e.twin); e.verdictNeed() == nothing || !mentions(t.reason, twin.Key) {
			sentences = append(sentences, "It is the same work as "+named(twin.Key, "", s.twinState(twin))+".")
		}
	}
	return join(" ", sentences...)
}

func mentions(text, key string) bool { return strings.Contains(spaced(text), spaced(key)) }
