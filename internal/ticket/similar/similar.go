// Package similar finds the tickets that resemble a ticket, with no model.
package similar

import (
	"cmp"
	"math"
	"slices"

	"agentfleet/protocol"
)

// Find gives, for each place in queries, the top most similar other tickets of the corpus, the best first.
func Find(corpus []protocol.Ticket, queries []int, top int) [][]protocol.Match {
	x, matches := newIndex(corpus), make([][]protocol.Match, len(queries))
	for i, query := range queries {
		var found []protocol.Match
		for _, place := range x.candidates(query, max(top, 50)) {
			found = append(found, protocol.Match{Key: corpus[place].Key, Score: math.Round(x.vectors[query].cosine(x.vectors[place])*1000) / 1000})
		}
		slices.SortStableFunc(found, func(a, b protocol.Match) int { return cmp.Compare(b.Score, a.Score) })
		matches[i] = slices.Clone(found[:min(len(found), top)])
	}
	return matches
}

// Twins gives, for each place in queries, at most three likely duplicates. Most tickets have none.
func Twins(corpus []protocol.Ticket, queries []int) [][]protocol.Match {
	matches := Find(corpus, queries, 3)
	for i := range matches {
		matches[i] = slices.DeleteFunc(matches[i], func(m protocol.Match) bool { return m.Score < 0.6 })
	}
	return matches
}
