// Package selection chooses the tickets of a batch.
package selection

import (
	"errors"

	"agentfleet/protocol"
)

// Filter keeps the tickets that have any one value of every list that is set.
type Filter struct {
	Projects, Statuses, Types, Sprints, Assignees, Labels, Keys []string
	// Skip is a condition on a ticket. Those that meet it stay in the batch, marked as skipped.
	Skip string
	// Limit is how many tickets will run; zero means all.
	Limit int
}

// Apply gives the chosen tickets in their original order.
func (f Filter) Apply(tickets []protocol.Ticket) ([]protocol.BatchTicket, error) {
	return nil, errors.ErrUnsupported
}

// String describes the filter for a report. It is empty when nothing is set.
func (f Filter) String() string { return "" }
