package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/language/condition"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Selector decides which of a plan's attachments apply to a ticket. It serves one submission.
type Selector []choice

type choice struct {
	id    int
	agent string
	// keys and condition are nil if they do not restrict the tickets.
	keys      map[string]bool
	condition *condition.Condition[protocol.Ticket]
	// unmet maps the folded form to the written form of each listed key that no ticket has had so far.
	unmet map[string]string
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
			put(&c.unmet, ticket.Fold(key), key)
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

// Select returns the ids for Plan.For. A run without a ticket gets only the attachments without keys or a condition.
func (s Selector) Select(subject *protocol.Ticket) (ids []int, _ error) {
	for _, c := range s {
		applies, err := c.applies(subject)
		if err != nil {
			return nil, fmt.Errorf("attaching %s: %w", c.agent, err)
		}
		if applies {
			ids = append(ids, c.id)
		}
	}
	return ids, nil
}

func (c choice) applies(subject *protocol.Ticket) (bool, error) {
	if subject == nil {
		return c.keys == nil && c.condition == nil, nil
	}
	if c.keys != nil {
		key := ticket.Fold(subject.Key)
		if delete(c.unmet, key); !c.keys[key] {
			return false, nil
		}
	}
	if c.condition == nil {
		return true, nil
	}
	return c.condition.Match(*subject)
}

// UnknownFields returns a notice for each condition that read a field which no ticket has had so far.
func (s Selector) UnknownFields() (notices []string) {
	for _, c := range s {
		if c.condition == nil {
			continue
		}
		if err := c.condition.CheckNames(); err != nil {
			notices = append(notices, fmt.Sprintf("attaching %s: %v", c.agent, err))
		}
	}
	return notices
}

// FinalNotices is called after a batch's last ticket. It returns UnknownFields, and a notice for each list with a key that
// no ticket had. Such a key may be a typing mistake, or a ticket of another sprint.
func (s Selector) FinalNotices() []string {
	notices := s.UnknownFields()
	for _, c := range s {
		if len(c.unmet) > 0 {
			keys := sanitize.Line(strings.Join(slices.Sorted(maps.Values(c.unmet)), ", "), 200)
			notices = append(notices, fmt.Sprintf("attaching %s: tickets lists %s, which this batch does not run", c.agent, keys))
		}
	}
	return notices
}
