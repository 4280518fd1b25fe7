// Package similar finds the tickets that resemble a ticket, with no model. Restricted tickets are treated as if they were not there.
package similar

import (
	"math"

	"agentfleet/protocol"
)

// spareCandidates is the number of tickets that are compared in full beyond those asked for, since key terms rank them only roughly.
const spareCandidates = 60

// Find gives, for each place in queries, the top most similar other tickets of the corpus, the best first.
// A ticket that shares no word with the query is never given.
func Find(corpus []protocol.Ticket, queries []int, top int) [][]protocol.Match {
	x, matches := newIndex(corpus, len(queries)), make([][]protocol.Match, len(queries))
	top = min(top, len(corpus))
	for i, query := range queries {
		found := x.neighbours(query, top+spareCandidates)
		matches[i] = x.matches(found[:min(len(found), top)])
	}
	return matches
}

func (x *index) matches(found []neighbour) []protocol.Match {
	matches := make([]protocol.Match, len(found))
	for i, n := range found {
		matches[i] = protocol.Match{Key: x.corpus[n.place].Key, Score: math.Round(n.score*1000) / 1000}
	}
	return matches
}
