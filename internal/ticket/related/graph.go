package related

import (
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// missing is the place of a ticket that the export lacks.
const missing = -1

// edge leads to a ticket. For a missing ticket, the link says all that is known.
type edge struct {
	place int
	link  protocol.Link
}

// graph says which ticket blocks which, by their places in the export.
type graph struct {
	tickets  []protocol.Ticket
	places   map[string]int
	blockers map[int][]edge
}

// newGraph reads the links of both ends, since a file may record a block on only one of its two tickets.
func newGraph(tickets []protocol.Ticket, includeRestricted bool) graph {
	g := graph{tickets: tickets, places: make(map[string]int, len(tickets)), blockers: map[int][]edge{}}
	for place, t := range slices.Backward(tickets) {
		g.places[ticket.Fold(t.Key)] = place
	}
	type block struct {
		blocked int
		blocker string
	}
	seen := map[block]bool{}
	add := func(blocked int, link protocol.Link) {
		to, id := g.edgeTo(link), block{blocked, ticket.Fold(link.Key)}
		if blocked != missing && to.place != blocked && id.blocker != "" && !seen[id] {
			seen[id], g.blockers[blocked] = true, append(g.blockers[blocked], to)
		}
	}
	for place, t := range tickets {
		for _, link := range t.Links {
			// What a restricted ticket waits for is its own business, while the ticket that it blocks must know.
			if link.Type == protocol.BlockedBy && (includeRestricted || ticket.Restriction(t) == "") {
				add(place, link)
			} else if link.Type == protocol.Blocks {
				add(g.edgeTo(link).place, protocol.Link{Key: t.Key})
			}
		}
	}
	return g
}

func (g graph) find(key string) (place int, found bool) {
	place, found = g.places[ticket.Fold(key)]
	return place, found
}

func (g graph) edgeTo(link protocol.Link) edge {
	if place, found := g.find(link.Key); found {
		return edge{place: place}
	}
	return edge{place: missing, link: link}
}

// cycles lists the groups of unfinished tickets that block each other, as far as the given tickets wait on them.
// The groups are the strongly connected components of Tarjan's algorithm, in the order of the export.
func (g graph) cycles(from []int) (cycles [][]string) {
	// order numbers the tickets from 1 as they are reached. A ticket's number becomes closed once its group is known.
	order, closed := make([]int, len(g.tickets)), len(g.tickets)+1
	var stack []int
	var groups [][]int
	reached := 0
	var visit func(place int) int
	visit = func(place int) (lowest int) {
		if place == missing || g.tickets[place].Done {
			return closed
		}
		if order[place] != 0 {
			return order[place]
		}
		reached++
		base := len(stack)
		order[place], lowest, stack = reached, reached, append(stack, place)
		for _, blocker := range g.blockers[place] {
			lowest = min(lowest, visit(blocker.place))
		}
		if lowest == order[place] {
			if len(stack) > base+1 {
				groups = append(groups, slices.Sorted(slices.Values(stack[base:])))
			}
			for _, member := range stack[base:] {
				order[member] = closed
			}
			stack = stack[:base]
		}
		return lowest
	}
	for _, place := range from {
		visit(place)
	}
	slices.SortFunc(groups, slices.Compare)
	for _, group := range groups {
		keys := make([]string, len(group))
		for i, place := range group {
			keys[i] = g.tickets[place].Key
		}
		cycles = append(cycles, keys)
	}
	return cycles
}
