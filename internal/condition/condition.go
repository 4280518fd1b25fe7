// Package condition evaluates CEL expressions over a ticket or its result, at a bounded cost.
package condition

import (
	"errors"

	"agentfleet/protocol"
)

// Condition is a compiled test of a T. It is safe for concurrent use.
type Condition[T any] struct{}

// Match reports whether subject meets the condition.
func (c *Condition[T]) Match(subject T) (bool, error) { return false, errors.ErrUnsupported }

// OnTicket compiles a condition over ticket.
func OnTicket(expr string) (*Condition[protocol.Ticket], error) { return nil, errors.ErrUnsupported }

// OnResult compiles a condition over a ticket's result.
func OnResult(expr string) (*Condition[protocol.TicketView], error) { return nil, errors.ErrUnsupported }
