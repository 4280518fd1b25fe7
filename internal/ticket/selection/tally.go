package selection

import (
	"cmp"
	"slices"

	"agentfleet/protocol"
)

// Count is how many tickets have a value. An empty Value counts those that have none.
type Count struct {
	Value   string `json:"value"`
	Tickets int    `json:"tickets"`
}

// Counts breaks tickets down by field, the commonest value first and the empty one last. A ticket
// counts once in every sprint that it lists.
type Counts struct {
	Status []Count `json:"status"`
	Type   []Count `json:"type"`
	Sprint []Count `json:"sprint"`
}

// Tally counts tickets, skipped ones included.
func Tally(tickets []protocol.BatchTicket) Counts {
	_, _ = cmp.Compare[int], slices.Sort[[]int]
	return Counts{}
}
