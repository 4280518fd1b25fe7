package meeting

import (
	"cmp"
	"slices"

	"agentfleet/protocol"
)

// pair is a ticket of the batch and its likely duplicate.
type pair struct {
	ticket *Standing
	score  float64
	// place is the ticket's in the batch's list of likely duplicates, and nth is the twin's among the ticket's.
	place, nth int
	// ruled says that a judge saw the pair, from either side.
	ruled, confirmed bool
}

// pairs lists each pair once, the confirmed ones first. A pair that judges saw and none confirmed is left out.
func (s *sprint) pairs() (pairs []pair) {
	seenAt, outside := map[[2]int]int{}, map[string]int{}
	// A number stands for each key, so that the keys of a large batch are not held twice.
	number := func(key string) int {
		if t := s.byKey[key]; t != nil {
			return t.place
		}
		outside[key] = cmp.Or(outside[key], -1-len(outside))
		return outside[key]
	}
	for place := range s.batch.Similar.Len() {
		similar := s.batch.Similar.At(place)
		t := cmp.Or(s.byKey[similar.Key], &Standing{})
		for nth, twin := range similar.Similar {
			next := pair{t, twin.Score, place, nth, t.confirmed != nil, t.Confirms(twin.Key)}
			one, other := number(similar.Key), number(twin.Key)
			keys := [2]int{min(one, other), max(one, other)}
			if at, seen := seenAt[keys]; !seen {
				seenAt[keys], pairs = len(pairs), append(pairs, next)
			} else if next.ruled && !pairs[at].confirmed {
				pairs[at] = next
			}
		}
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return p.ruled && !p.confirmed })
	slices.SortStableFunc(pairs, func(a, b pair) int {
		return cmp.Or(trueFirst(a.confirmed, b.confirmed), cmp.Compare(b.score, a.score))
	})
	return pairs
}

func (s *sprint) readPair(p pair) (key string, twin protocol.Match) {
	similar := s.batch.Similar.At(p.place)
	if p.nth < len(similar.Similar) {
		twin = similar.Similar[p.nth]
	}
	return similar.Key, twin
}

func (s *sprint) pairLine(p pair) string {
	label, verb := "Possible: ", " resembles "
	if p.confirmed {
		label, verb = "Confirmed: ", " is the same work as "
	}
	key, twin := s.readPair(p)
	return label + named(key, s.ticketWith(key).Title) + verb + named(twin.Key, twin.Title, s.twinState(twin)) + "."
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
