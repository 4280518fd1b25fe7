package selection

import (
	"fmt"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/internal/inert"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// field is a ticket field that can be filtered on.
type field struct {
	// flag is also the field's name in a sentence.
	flag   string
	values func(protocol.Ticket) []string
}

var (
	byProject  = field{"project", func(t protocol.Ticket) []string { return single(t.Project) }}
	byStatus   = field{"status", func(t protocol.Ticket) []string { return single(t.Status) }}
	byType     = field{"type", func(t protocol.Ticket) []string { return single(t.Type) }}
	bySprint   = field{"sprint", func(t protocol.Ticket) []string { return t.Sprints }}
	byAssignee = field{"assignee", func(t protocol.Ticket) []string { return single(t.Assignee) }}
	byLabel    = field{"label", func(t protocol.Ticket) []string { return t.Labels }}
	byKey      = field{"key", func(t protocol.Ticket) []string { return single(t.Key) }}
)

func single(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// criterion is one field's part of a filter.
type criterion struct {
	field
	wanted []string
}

// keep gives the tickets that have a wanted value.
func (c criterion) keep(tickets []protocol.Ticket) (kept []protocol.Ticket) {
	wanted := map[string]bool{}
	for _, value := range c.wanted {
		wanted[ticket.Fold(value)] = true
	}
	for _, t := range tickets {
		if slices.ContainsFunc(c.values(t), func(value string) bool { return wanted[ticket.Fold(value)] }) {
			kept = append(kept, t)
		}
	}
	return kept
}

// check refuses values that no ticket has: a typo must not pass for a smaller sprint.
func (c criterion) check(tickets []protocol.Ticket) (errs []error) {
	existing := c.existing(tickets)
	if len(existing) == 0 {
		return []error{fmt.Errorf("--%s cannot be used: no ticket in the file has any %[1]s; export that column, or name it with --map %[1]s=COLUMN", c.flag)}
	}
	exists := map[string]bool{}
	for _, value := range existing {
		exists[ticket.Fold(value)] = true
	}
	for _, value := range c.wanted {
		if exists[ticket.Fold(value)] {
			continue
		}
		hint := "."
		if nearest, ok := suggest.Nearest(value, existing); ok {
			hint = fmt.Sprintf("; did you mean %q?", nearest)
		}
		errs = append(errs, fmt.Errorf("no ticket has the %s %q%s The file has: %s", c.flag, value, hint, inert.List(existing, valuesListed)))
	}
	return errs
}

// valuesListed is how many values an error names.
const valuesListed = 30

// existing lists the field's values, the commonest first.
func (f field) existing(tickets []protocol.Ticket) (values []string) {
	for _, count := range f.tally(tickets) {
		if count.Value != "" {
			values = append(values, count.Value)
		}
	}
	return values
}
