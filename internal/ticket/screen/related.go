package screen

import "agentfleet/protocol"

// redactRelated treats each neighbour as the ticket that it is. Its secrets are not counted, since they are not this ticket's.
func (s Screen) redactRelated(around *protocol.Related) *protocol.Related {
	if around == nil {
		return nil
	}
	clean := &protocol.Related{Twins: s.redactNeighbours(around.Twins...)}
	if !s.omitted["links"] {
		clean.Blockers, clean.MoreBlockers = s.redactNeighbours(around.Blockers...), around.MoreBlockers
	}
	if around.Parent != nil && !s.omitted["parent"] {
		clean.Parent = &s.redactNeighbours(*around.Parent)[0]
	}
	return clean
}

func (s Screen) redactNeighbours(neighbours ...protocol.Neighbour) (clean []protocol.Neighbour) {
	for _, n := range neighbours {
		t := s.Redact(protocol.Ticket{Title: n.Title, Status: n.Status, Description: n.Excerpt})
		// The key of a ticket that was not found is whatever someone typed into a link.
		n.Key, n.Title, n.Status, n.Excerpt = s.Text(n.Key), t.Title, t.Status, t.Description
		clean = append(clean, n)
	}
	return clean
}
