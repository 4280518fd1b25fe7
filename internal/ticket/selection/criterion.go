package selection

import (
	"fmt"
	"maps"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/internal/text/option"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// criterion is one field's part of a filter.
type criterion struct {
	field
	wanted  []string
	options option.Names
	// resolve folds each wanted value, and puts it in asValue if a ticket has that value, or else in asAlias.
	asValue, asAlias map[string]bool
}

func (c *criterion) option() string { return c.options.Of(option.Option(c.flag)) }

func (f field) names(t protocol.Ticket) []string {
	if f.implied == nil {
		return f.values(t)
	}
	return slices.Concat(f.values(t), f.implied(t))
}

// keep gives the tickets that have a wanted value.
func (c *criterion) keep(tickets []protocol.Ticket) (kept []protocol.Ticket) {
	for _, t := range tickets {
		if slices.ContainsFunc(c.names(t), func(name string) bool { return c.asValue[ticket.Fold(name)] }) ||
			len(c.asAlias) > 0 && slices.ContainsFunc(c.aliases(t), func(a alias) bool { return c.asAlias[ticket.Fold(a.typed)] }) {
			kept = append(kept, t)
		}
	}
	return kept
}

// resolve finds what each wanted value means in the whole file. A value with no meaning is an error, so that a typo
// does not silently choose fewer tickets. A value with several meanings is an error too, so that two teams' sprints
// are not mixed.
func (c *criterion) resolve(tickets []protocol.Ticket) (errs []error) {
	exists := map[string]bool{}
	for _, t := range tickets {
		for _, name := range c.names(t) {
			exists[ticket.Fold(name)] = true
		}
	}
	if len(exists) == 0 {
		return []error{fmt.Errorf("%s cannot be used: no ticket in the file has any %s; export that field, or name its column with %s",
			c.option(), c.flag, c.options.Set(option.Map, c.flag+"=COLUMN"))}
	}
	c.asValue, c.asAlias = map[string]bool{}, map[string]bool{}
	for _, value := range c.wanted {
		if folded := ticket.Fold(value); exists[folded] {
			c.asValue[folded] = true
		} else {
			c.asAlias[folded] = true
		}
	}
	meanings := c.meanings(tickets)
	for _, value := range c.wanted {
		switch folded := ticket.Fold(value); {
		case exists[folded]:
		case len(meanings[folded]) == 0:
			errs = append(errs, c.unknown(value, tickets))
		case len(meanings[folded]) > 1:
			errs = append(errs, fmt.Errorf("%s %q could mean any of %s; give each one that you want in full",
				c.option(), value, sanitize.List(slices.Sorted(maps.Values(meanings[folded])), valuesListed)))
		case c.checkAlias != nil:
			if advice := c.checkAlias(value, tickets); advice != nil {
				// A page lists the values to choose from, and has no field in which to follow the advice.
				errs = append(errs, fmt.Errorf("%w%s", c.unknown(value, tickets), c.options.Pick("; "+advice.Error(), "")))
			}
		}
	}
	return errs
}

// meanings gives the values that each wanted alias stands for. Both levels of the map have folded keys.
func (c *criterion) meanings(tickets []protocol.Ticket) map[string]map[string]string {
	if c.aliases == nil || len(c.asAlias) == 0 {
		return nil
	}
	meanings := map[string]map[string]string{}
	for typed := range c.asAlias {
		meanings[typed] = map[string]string{}
	}
	for _, t := range tickets {
		for _, a := range c.aliases(t) {
			if found := meanings[ticket.Fold(a.typed)]; found != nil {
				found[ticket.Fold(a.meaning)] = a.meaning
			}
		}
	}
	return meanings
}

func (f field) unknown(value string, tickets []protocol.Ticket) error {
	existing, hint := f.existing(tickets), "."
	if nearest, ok := suggest.Nearest(value, existing); ok {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	return fmt.Errorf("no ticket has the %s %q%s The file has: %s", f.flag, value, hint, sanitize.List(existing, valuesListed))
}

// valuesListed is how many values an error names.
const valuesListed = 30

// existing lists the field's values, the commonest first.
func (f field) existing(tickets []protocol.Ticket) (values []string) {
	for _, count := range f.countValues(tickets) {
		if count.Value != "" {
			values = append(values, count.Value)
		}
	}
	return values
}
