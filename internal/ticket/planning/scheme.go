package planning

import (
	"cmp"
	"maps"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Scheme says which of a file's columns hold the planning fields.
type Scheme struct {
	// Mapped holds the columns that the user named. They replace the usual ones.
	Mapped map[Role][]string
	// OnlyMapped is set for a format whose own reader has filled the fields.
	OnlyMapped bool
	// Own holds the names that one tracker uses for a role, in place of the common ones.
	Own map[Role][]string
	// Unfinished is a status that means done elsewhere, but not in this tracker.
	Unfinished string
	// HandMade is set for a file that no tracker wrote. Its estimate counts as points, unless another column has them.
	HandMade bool
	// Given says, by key, what a ticket states itself and so must not be derived.
	Given map[string]Given
}

// Given is how much of its plan a ticket states.
type Given uint8

// A ticket that is not listed states nothing.
const (
	GivenDone Given = iota + 1
	GivenAll
)

// Column is a column of a file that says something about the plan.
type Column struct {
	Name string
	Role Role
	rank int
}

var looseEstimates = words("estimate, weight, effort, estimación, estimativa, estimation, schätzung, estymacja")

// Columns lists the names that have a role, with the best name for each role first.
func (s Scheme) Columns(names []string) (found []Column) {
	var loose []Column
	for _, name := range names {
		c := cmp.Or(listedIn(s.Mapped, name), s.usual(name))
		if c.role != "" {
			found = append(found, Column{name, c.role, c.rank})
		} else if s.HandMade && looseEstimates.has(name) {
			loose = append(loose, Column{Name: name, Role: Estimate})
		}
	}
	if s.Mapped[Estimate] == nil && !slices.ContainsFunc(found, func(c Column) bool { return c.Role == Estimate }) {
		found = append(found, loose...)
	}
	slices.SortFunc(found, func(a, b Column) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.rank, b.rank), cmp.Compare(a.Name, b.Name))
	})
	return found
}

// usual gives the column that a name stands for if the user has not mapped it.
func (s Scheme) usual(name string) meaning {
	c := listedIn(s.Own, name)
	if common := meaningOf(name); c.role == "" {
		if _, replaced := s.Own[common.role]; !replaced {
			c = common
		}
	}
	if s.OnlyMapped && c.role != ID || s.Mapped[c.role] != nil || s.Mapped[Role(c.role.Field())] != nil {
		return meaning{}
	}
	return c
}

func listedIn(lists map[Role][]string, name string) meaning {
	for _, role := range slices.Sorted(maps.Keys(lists)) {
		if rank := slices.IndexFunc(lists[role], func(listed string) bool { return ticket.Fold(listed) == ticket.Fold(name) }); rank >= 0 {
			return meaning{role, rank}
		}
	}
	return meaning{}
}

// ClearMapped empties the fields that the user mapped, so that Fill sets them from the mapped columns alone.
func (s Scheme) ClearMapped(t *protocol.Ticket) {
	for role := range s.Mapped {
		ticket.ClearField(t, string(role))
		t.Links = slices.DeleteFunc(t.Links, func(link protocol.Link) bool { return Role(link.Type) == role })
	}
}
