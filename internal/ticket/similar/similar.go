// Package similar finds the tickets that resemble a ticket, with no model. Restricted tickets are treated as if they were not there.
package similar

import (
	"math"

	"agentfleet/protocol"
)

// spareCandidates is the number of tickets that are compared in full beyond those asked for, since key terms rank them only roughly.
const spareCandidates = 60

// Search asks about some tickets of a corpus.
type Search struct {
	index   *index
	queries []int
}

// New indexes a corpus. queries holds the places of the tickets to ask about.
func New(corpus []protocol.Ticket, queries []int) Search {
	return Search{newIndex(corpus, len(queries)), queries}
}

// Find gives, for each query, the top most similar other tickets of the corpus, the best first.
// A ticket that shares no word with the query is never given.
func (s Search) Find(top int) [][]protocol.Match {
	top = min(top, len(s.index.corpus))
	return s.each(func(query int) []neighbour {
		found := s.index.neighbours(query, top+spareCandidates)
		return found[:min(len(found), top)]
	})
}

func (s Search) each(find func(query int) []neighbour) [][]protocol.Match {
	matches := make([][]protocol.Match, len(s.queries))
	for i, query := range s.queries {
		matches[i] = s.index.matches(find(query))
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
