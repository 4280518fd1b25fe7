package plan

import (
	"fmt"
	"slices"

	"agentfleet/internal/condition"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Selector decides which of a plan's attachments apply to a ticket.
type Selector []choice

type choice struct {
	id    int
	agent string
	// keys and condition are nil where they leave every ticket in.
	keys      map[string]bool
	condition *condition.Condition[protocol.Ticket]
}

// NewSelector compiles a plan's conditions once, for all of a batch.
func NewSelector(plan protocol.Plan) (selector Selector, err error) {
	for _, step := range plan.Steps {
		attached := step.Attached
		if attached.ID == 0 || slices.ContainsFunc(selector, func(c choice) bool { return c.id == attached.ID }) {
			continue
		}
		c := choice{id: attached.ID, agent: step.Agent}
		for _, key := range attached.Tickets {
			put(&c.keys, ticket.Fold(key), true)
		}
		if attached.Condition != "" {
			if c.condition, err = condition.OnTicket(attached.Condition); err != nil {
				return nil, err
			}
		}
		selector = append(selector, c)
	}
	return selector, nil
}

// Select gives the ids for Plan.For. A run without a ticket gets the attachments that choose none.
func (s Selector) Select(subject *protocol.Ticket) (ids []int, err error) {
	for _, c := range s {
		applies := c.keys == nil || subject != nil && c.keys[ticket.Fold(subject.Key)]
		if c.condition != nil {
			if applies = applies && subject != nil; applies {
				if applies, err = c.condition.Match(*subject); err != nil {
					return nil, fmt.Errorf("attaching %s: %w", c.agent, err)
				}
			}
		}
		if applies {
			ids = append(ids, c.id)
		}
	}
	return ids, nil
}
