package meeting

import (
	"cmp"
	"slices"

	"agentfleet/protocol"
)

// waitGraph indexes a batch's waits by key.
type waitGraph struct {
	// of has the waits of a ticket, and on has the waits for it.
	of, on map[string][]*protocol.Wait
	// cycle numbers the cycle that a ticket is in, from 1.
	cycle  map[string]int
	cycles [][]string
}

func newWaitGraph(facts protocol.Facts) waitGraph {
	g := waitGraph{of: map[string][]*protocol.Wait{}, on: map[string][]*protocol.Wait{}, cycle: map[string]int{}, cycles: facts.Cycles}
	for i := range facts.Waits {
		w := &facts.Waits[i]
		g.of[w.Key], g.on[w.On] = append(g.of[w.Key], w), append(g.on[w.On], w)
	}
	for i, keys := range facts.Cycles {
		for _, key := range keys {
			g.cycle[key] = i + 1
		}
	}
	return g
}

func (g waitGraph) inCycle(w *protocol.Wait) bool {
	return g.cycle[w.Key] != 0 && g.cycle[w.Key] == g.cycle[w.On]
}

func outside(w *protocol.Wait) bool  { return !w.Selected && w.OnStatus != "" }
func notFound(w *protocol.Wait) bool { return !w.Selected && w.OnStatus == "" }

// behind lists the other tickets that wait on the given ones, directly or not.
func (g waitGraph) behind(keys ...string) []string {
	seen, queue := make(map[string]bool, len(keys)), slices.Clone(keys)
	for _, key := range keys {
		seen[key] = true
	}
	for i := 0; i < len(queue); i++ {
		for _, w := range g.on[queue[i]] {
			if !seen[w.Key] {
				seen[w.Key], queue = true, append(queue, w.Key)
			}
		}
	}
	return queue[len(keys):]
}

// sums returns a function that adds up the weights of a ticket and of all that wait on it. All its calls together take
// linear time. The price is that a ticket counts once for each way in which it waits, so a sum may be too high.
// whole is the sum of all weights.
func (g waitGraph) sums(weights map[string]float64, whole float64) func(key string) float64 {
	known := map[string]float64{}
	var sum func(string) float64
	sum = func(key string) float64 {
		members := []string{key}
		if cycle := g.cycle[key]; cycle != 0 {
			members = g.cycles[cycle-1]
		}
		total, seen := known[members[0]]
		if seen {
			return total
		}
		// This entry ends the recursion at the waits within the cycle.
		known[members[0]] = 0
		var waiting, largest float64
		for _, member := range members {
			total += weights[member]
			for _, w := range g.on[member] {
				next := sum(w.Key)
				waiting, largest = waiting+next, max(largest, next)
			}
		}
		// The number of ways can grow exponentially. This bound prevents overflow, and keeps a blocker above all behind it.
		total += min(waiting, largest+whole)
		known[members[0]] = total
		return total
	}
	return sum
}

// blockers groups the waits by their blocker. Cycles come first, then blockers outside the batch, then those that were
// not found, and of each kind the one that the most tickets wait on.
func (s *sprint) blockers() (groups [][]*protocol.Wait) {
	var kinds [4][][]*protocol.Wait
	for i := range s.Waits {
		waits := s.waits.on[s.Waits[i].On]
		if first := waits[0]; first == &s.Waits[i] {
			kind := slices.Index([]bool{s.waits.cycle[first.On] != 0, outside(first), notFound(first), true}, true)
			kinds[kind] = append(kinds[kind], waits)
		}
	}
	for _, kind := range kinds {
		slices.SortStableFunc(kind, func(a, b []*protocol.Wait) int { return cmp.Compare(len(b), len(a)) })
		groups = append(groups, kind...)
	}
	return groups
}

func (s *sprint) waitLines(blockers [][]*protocol.Wait) List[string] {
	var others [][]*protocol.Wait
	for _, waits := range blockers {
		// A cycle's own line covers its waits, unless there is a blocker outside the batch to describe.
		if waits = slices.DeleteFunc(slices.Clone(waits), func(w *protocol.Wait) bool { return w.Selected && s.waits.inCycle(w) }); len(waits) > 0 {
			others = append(others, waits)
		}
	}
	cycles := listOf(s.Cycles, linesShown/2, cycleLine)
	rest := listOf(others, linesShown-len(cycles.Shown), s.waitLine)
	return List[string]{append(cycles.Shown, rest.Shown...), cycles.More + rest.More}
}

func cycleLine(keys []string) string {
	return keyList(keys) + agree(len(keys), " blocks itself", " block each other") + ", so a link has to go."
}

func (s *sprint) waitLine(waits []*protocol.Wait) string {
	keys, first := make([]string, len(waits)), waits[0]
	for i, w := range waits {
		keys[i] = w.Key
	}
	return keyList(keys) + agree(len(keys), " waits on ", " wait on ") + named(first.On, s.blockerTitle(first), s.blockerState(first)) + "."
}

func (s *sprint) blockerTitle(w *protocol.Wait) string {
	if t := s.byKey[w.On]; t != nil {
		return s.ticket(t).Title
	}
	return w.OnTitle
}

func (s *sprint) blockerState(w *protocol.Wait) string {
	switch {
	case notFound(w):
		return "not found, so it may be finished"
	case outside(w):
		return short(w.OnStatus) + ", outside the " + s.noun
	}
	return join(", ", short(w.OnStatus), "in the "+s.noun)
}

func (s *sprint) overdueLine(key string) string {
	if s.byKey[key] == nil {
		return short(key)
	}
	t := s.ticketWith(key)
	return named(key, t.Title, t.Owner()) + " was due " + cmp.Or(short(t.Due), "before this scan") + "."
}
