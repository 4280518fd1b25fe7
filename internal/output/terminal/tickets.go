package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

// Tickets prints the tickets that were chosen, then their counts by status, project, type and sprint.
func (s Screen) Tickets(tickets []protocol.BatchTicket) {
	t := newTable("KEY", "SKIPPED", "TYPE", "STATUS", "ASSIGNEE", "TITLE")
	for _, next := range tickets {
		t.add(next.Key, onlyIf(next.Skip, "skipped"), next.Type, next.Status, next.Assignee, cmp.Or(next.Title, ticket.Restriction(next.Ticket)))
	}
	t.print(s)
	s.Say("\n%s", humanize.Count(len(tickets), "ticket"))
	counts := selection.CountByField(tickets)
	s.detail("", "status", breakdown(counts.Status))
	if !slices.Equal(counts.Category, counts.Status) {
		s.detail("", "category", breakdown(counts.Category))
	}
	if len(counts.Project) > 1 {
		s.detail("", "project", breakdown(counts.Project))
	}
	s.detail("", "type", breakdown(counts.Type))
	s.detail("", "sprint", breakdown(counts.Sprint))
}

func breakdown(counts []selection.Count) string {
	if len(counts) == 1 && counts[0].Value == "" {
		return ""
	}
	parts := make([]string, len(counts))
	for i, count := range counts {
		parts[i] = fmt.Sprintf("%s (%d)", cmp.Or(count.Value, "none"), count.Tickets)
	}
	return strings.Join(parts, ", ")
}

// TicketFile prints how a file was read, so that the user can correct a wrong column with --map.
func (s Screen) TicketFile(name string, file source.File) {
	s.Say("Read %s from %s (%s)", humanize.Count(len(file.Tickets), "ticket"), name, file.Format)
	columns := make([]string, len(file.Columns))
	for i, column := range file.Columns {
		columns[i] = column.Header
		if !strings.EqualFold(column.Field, column.Header) {
			columns[i] = column.Field + "=" + column.Header
		}
	}
	s.detail("", "columns", strings.Join(columns, ", "))
}
