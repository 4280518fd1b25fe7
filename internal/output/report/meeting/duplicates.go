package meeting

import (
	"cmp"
	"slices"

	"agentfleet/protocol"
)

// pair is a ticket of the batch and its likely duplicate.
type pair struct {
	key  string
	twin protocol.Match
	// ruled says that a judge saw the pair, from either side.
	ruled, confirmed bool
}

// pairs lists each pair once, the confirmed ones first. A pair that judges saw and none confirmed is left out.
func (s *sprint) pairs() (pairs []pair) {
	place := map[[2]string]int{}
	for _, similar := range s.Similar {
		t := cmp.Or(s.byKey[similar.Key], &Ticket{})
		for _, twin := range similar.Similar {
			next := pair{similar.Key, twin, t.confirmed != nil, t.Confirms(twin.Key)}
			keys := [2]string{min(next.key, twin.Key), max(next.key, twin.Key)}
			if at, seen := place[keys]; !seen {
				place[keys], pairs = len(pairs), append(pairs, next)
			} else if next.ruled && !pairs[at].confirmed {
				pairs[at] = next
			}
		}
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return p.ruled && !p.confirmed })
	slices.SortStableFunc(pairs, func(a, b pair) int {
		return cmp.Or(trueFirst(a.confirmed, b.confirmed), cmp.Compare(b.twin.Score, a.twin.Score))
	})
	return pairs
}

func (s *sprint) pairLine(p pair) string {
	label, verb := "Possible: ", " resembles "
	if p.confirmed {
		label, verb = "Confirmed: ", " is the same work as "
	}
	return label + named(p.key, cmp.Or(s.byKey[p.key], &Ticket{}).Title) + verb + named(p.twin.Key, p.twin.Title, s.twinState(p.twin)) + "."
}

func (s *sprint) twinState(twin protocol.Match) string {
	switch {
	case twin.Done:
		return "already finished"
	case s.byKey[twin.Key] != nil:
		return "also in the " + s.noun
	}
	return join(", ", short(twin.Status), "outside the "+s.noun)
}
