// Package selection chooses the tickets of a batch.
package selection

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentfleet/internal/language/condition"
	"agentfleet/internal/text/option"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Filter keeps a ticket if, for every list that is set, the ticket has one of the listed values.
type Filter struct {
	Projects, Statuses, Types, Sprints, Assignees, Labels, Keys []string
	// Skip is a condition on a ticket. The tickets that meet it stay in the batch, marked as skipped.
	Skip string
	// PipelineSkip is the skip of the pipeline that is to run. The server applies it, and it matters here only because
	// the tickets that meet it do not count towards Limit.
	PipelineSkip string
	// Limit is how many tickets will run; zero means all.
	Limit int
	// IncludeRestricted lets restricted tickets run. Otherwise they stay in the batch, marked as skipped.
	IncludeRestricted bool
	// Names is how errors name the options.
	Names option.Names
}

// Apply gives the chosen tickets in their original order, up to the last ticket that the limit lets run.
func (f Filter) Apply(tickets []protocol.Ticket) ([]protocol.BatchTicket, error) {
	chosen, _, err := f.apply(tickets)
	return chosen, err
}

// apply also counts the tickets that will run.
func (f Filter) apply(tickets []protocol.Ticket) (chosen []protocol.BatchTicket, running int, _ error) {
	var errs []error
	if f.Limit < 0 {
		errs = append(errs, fmt.Errorf("%s %d is below zero; give how many tickets to run", f.Names.Of(option.Limit), f.Limit))
	}
	criteria := f.criteria()
	for _, c := range criteria {
		errs = append(errs, c.resolve(tickets)...)
	}
	if len(errs) > 0 {
		return nil, 0, errors.Join(errs...)
	}
	kept, err := narrow(criteria, tickets)
	if err != nil {
		return nil, 0, err
	}
	skips, err := matching(f.Skip, kept, tickets)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", f.Names.Of(option.Skip), err)
	}
	uncounted := make([]bool, len(kept))
	if f.Limit > 0 {
		// The server reports what is wrong with the pipeline's condition.
		if met, err := matching(f.PipelineSkip, kept, tickets); err == nil {
			uncounted = met
		}
	}
	chosen = make([]protocol.BatchTicket, 0, len(kept))
	for i, t := range kept {
		if f.Limit > 0 && running == f.Limit {
			break
		}
		skip := skips[i] || !f.IncludeRestricted && ticket.Restriction(t) != ""
		if !skip && !uncounted[i] {
			running++
		}
		chosen = append(chosen, protocol.BatchTicket{Ticket: t, Skip: skip})
	}
	if !f.IncludeRestricted {
		WithholdTitles(tickets, chosen)
	}
	return chosen, running, nil
}

// Cuts reports whether the limit is why Apply chose only so many of the tickets.
func (f Filter) Cuts(tickets []protocol.Ticket, chosen int) bool {
	if f.Limit == 0 {
		return false
	}
	f.Limit, f.Skip, f.PipelineSkip = 0, "", ""
	all, _ := f.Apply(tickets) // The same filters have been applied to these tickets already.
	return len(all) > chosen
}

// SatisfiedBy reports whether the first tickets of a list already decide the result of Apply, so that the rest need not be
// fetched. These tickets must reach the limit, and have every wanted value exactly as typed. An alias, such as 14 for
// a sprint, is not enough, because its meaning depends on the whole list.
func (f Filter) SatisfiedBy(first []protocol.Ticket) bool {
	if _, running, err := f.apply(first); err != nil || f.Limit == 0 || running < f.Limit {
		return false
	}
	return !slices.ContainsFunc(f.criteria(), func(c *criterion) bool { return c.resolve(first) != nil || len(c.asAlias) > 0 })
}

func (f Filter) criteria() []*criterion {
	return slices.DeleteFunc([]*criterion{
		{field: byProject, wanted: f.Projects, options: f.Names},
		{field: bySprint, wanted: f.Sprints, options: f.Names},
		{field: byStatus, wanted: f.Statuses, options: f.Names},
		{field: byType, wanted: f.Types, options: f.Names},
		{field: byAssignee, wanted: f.Assignees, options: f.Names},
		{field: byLabel, wanted: f.Labels, options: f.Names},
		{field: byKey, wanted: f.Keys, options: f.Names},
	}, func(c *criterion) bool { return len(c.wanted) == 0 })
}

// narrow applies the criteria one at a time, so that its error can name the criterion that left no tickets.
func narrow(criteria []*criterion, tickets []protocol.Ticket) ([]protocol.Ticket, error) {
	var applied []string
	for _, c := range criteria {
		kept := c.keep(tickets)
		if len(kept) == 0 {
			instead := "no " + c.flag
			if existing := c.existing(tickets); len(existing) > 0 {
				instead = c.flag + " " + sanitize.List(existing, valuesListed)
			}
			return nil, fmt.Errorf("no ticket matches all the filters: %s leaves %d, and %s %s none of those; they have %s",
				strings.Join(applied, " with "), len(tickets), c.option(), c.alternatives(), instead)
		}
		tickets, applied = kept, append(applied, c.option()+" "+c.alternatives())
	}
	return tickets, nil
}

func matching(expr string, kept, all []protocol.Ticket) ([]bool, error) {
	if strings.TrimSpace(expr) == "" {
		return make([]bool, len(kept)), nil
	}
	skip, err := condition.OnTicket(expr)
	if err != nil {
		return nil, err
	}
	return skip.MatchAll(kept, all)
}

// String describes the filter for a report. The text is empty when nothing is set.
func (f Filter) String() string {
	var parts []string
	for _, c := range f.criteria() {
		parts = append(parts, c.flag+" "+c.alternatives())
	}
	if f.Skip != "" {
		parts = append(parts, "skipping "+f.Skip)
	}
	if f.IncludeRestricted {
		parts = append(parts, "with restricted text")
	}
	if f.Limit > 0 {
		parts = append(parts, fmt.Sprintf("limit %d", f.Limit))
	}
	return strings.Join(parts, ", ")
}

func (c *criterion) alternatives() string {
	quoted := make([]string, len(c.wanted))
	for i, value := range c.wanted {
		quoted[i] = strconv.Quote(value)
	}
	return strings.Join(quoted, " or ")
}
