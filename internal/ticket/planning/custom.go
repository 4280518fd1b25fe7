package planning

import (
	"slices"

	"agentfleet/protocol"
)

// CustomField is a field that a team added to its tracker, with the text of its value.
type CustomField struct{ Name, Text string }

// FromCustomFields fills in the points and the parent that a ticket lacks, from the fields with the usual names for them.
func FromCustomFields(t *protocol.Ticket, fields []CustomField) {
	if t.Points == nil {
		t.Points = Points(best(fields, Estimate, func(text string) bool { return Points(text) != nil }))
	}
	if t.Parent == "" {
		t.Parent = best(fields, Parent, func(text string) bool { return text != t.Key && trackerKey.MatchString(text) })
	}
}

// best gives the text of the field with the best name for a role, among those whose text fits.
func best(fields []CustomField, role Role, fits func(text string) bool) string {
	const longestValue = 100
	fields = slices.DeleteFunc(slices.Clone(fields), func(f CustomField) bool {
		return len(f.Text) > longestValue || !fits(f.Text) || RoleOf(f.Name) != role
	})
	if len(fields) == 0 {
		return ""
	}
	return slices.MinFunc(fields, func(a, b CustomField) int { return meaningOf(a.Name).rank - meaningOf(b.Name).rank }).Text
}
