package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/internal/inert"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// layout says what each column of a CSV file holds. It goes by position, since Jira writes a list as
// several columns of one name.
type layout struct {
	dialect dialect
	headers []string
	// positions gives the columns of each folded header, and fields those of each ticket field.
	positions, fields map[string][]int
	// extras groups the remaining columns by header, from left to right.
	extras [][]int
}

// newLayout reads a row as a header, in the dialect that makes the most of it.
func newLayout(row []string, mapped mapping) layout {
	base := layout{headers: make([]string, len(row)), positions: map[string][]int{}}
	for i, cell := range row {
		// Exports that were joined end to end keep their byte-order marks.
		base.headers[i] = strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff"))
		if base.headers[i] == "" {
			base.headers[i] = fmt.Sprintf("Column %d", i+1)
		}
		name := ticket.Fold(base.headers[i])
		base.positions[name] = append(base.positions[name], i)
	}
	var best layout
	for _, dialect := range dialects {
		if next := base.as(dialect, mapped); len(next.fields) >= len(best.fields) {
			best = next
		}
	}
	used := make([]bool, len(row))
	for _, columns := range best.fields {
		for _, i := range columns {
			used[i] = true
		}
	}
	for _, columns := range best.positions {
		if unused := slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return used[i] }); len(unused) > 0 {
			best.extras = append(best.extras, unused)
		}
	}
	slices.SortFunc(best.extras, slices.Compare)
	return best
}

func (l layout) as(dialect dialect, mapped mapping) layout {
	l.dialect, l.fields = dialect, map[string][]int{}
	for _, field := range mappable {
		var columns []int
		for _, name := range mapped[field] {
			columns = append(columns, l.positions[ticket.Fold(name)]...)
		}
		for _, name := range slices.Concat(dialect.headers[field], []string{field}) {
			if columns == nil && mapped[field] == nil {
				columns = l.positions[name]
			}
		}
		switch {
		case columns == nil:
		case isList(field):
			l.fields[field] = columns
		default:
			l.fields[field] = columns[:1]
		}
	}
	return l
}

func (l layout) usable() bool { return l.fields["key"] != nil && l.fields["title"] != nil }

// check explains why a row cannot serve as the header.
func (l layout) check(mapped mapping) error {
	const headersShown = 15
	for _, field := range mappable {
		for _, name := range mapped[field] {
			if l.positions[ticket.Fold(name)] == nil {
				return fmt.Errorf("--map %s: there is no column %q%s", field, name, inert.Line(suggest.Hint(name, l.headers), 0))
			}
		}
	}
	for _, needed := range []Column{{"key", "Issue key"}, {"title", "Summary"}} {
		if l.fields[needed.Field] == nil {
			return fmt.Errorf("no column holds the ticket's %s (Jira calls it %q); name it with --map %[1]s=COLUMN. The columns are: %[3]s",
				needed.Field, needed.Header, inert.List(distinct(slices.Clone(l.headers)), headersShown))
		}
	}
	return nil
}

// describe records the format and the columns, and warns of gaps that would read as faults in every ticket.
func (l layout) describe(into *collector) {
	into.file.Format = l.dialect.name
	for _, field := range mappable {
		for _, i := range l.fields[field] {
			if column := (Column{Field: field, Header: l.headers[i]}); !slices.Contains(into.file.Columns, column) {
				into.file.Columns = append(into.file.Columns, column)
			}
		}
	}
	for _, field := range []string{"description", "assignee"} {
		if l.fields[field] == nil {
			into.notice(fmt.Sprintf("there is no %s column, so every ticket will seem to have none; export all fields, or use --map %[1]s=COLUMN", field))
		}
	}
}

// ticket reads a row whose cells are trimmed. It may be shorter than the header.
func (l layout) ticket(row []string) (protocol.Ticket, error) {
	var t protocol.Ticket
	if len(row) > len(l.headers) && !allEmpty(row[len(l.headers):]) {
		return t, fmt.Errorf("the row has %d cells and the header %d; put quotes around text that holds the separator", len(row), len(l.headers))
	}
	for field, columns := range l.fields {
		for _, cell := range filled(row, columns) {
			if field != "labels" {
				setText(&t, field, cell)
				continue
			}
			for _, label := range l.dialect.labelSeparator.Split(cell, -1) {
				setText(&t, field, label)
			}
		}
	}
	if err := l.checkIsTicket(t, row); err != nil {
		return t, err
	}
	complete(&t)
	return t, l.addExtras(&t, row)
}

// checkIsTicket stops at totals and footnotes. Passing over them unasked could as well pass over a
// ticket whose key was deleted.
func (l layout) checkIsTicket(t protocol.Ticket, row []string) error {
	const advice = "; fill it in, or delete the row if it is a total or a note"
	switch {
	case t.Key == "":
		return fmt.Errorf("the row %.60q has no key in the column %q"+advice, cmp.Or(row...), l.headers[l.fields["key"][0]])
	case t.Title == "" && !projectKey.MatchString(t.Key) && strings.Trim(t.Key, "#0123456789") != "":
		return fmt.Errorf("the row %.60q has no title"+advice, t.Key)
	case slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.TrimSuffix(ticket.Fold(t.Key), ":")):
		return errors.New("the row is a total, not a ticket; delete it")
	}
	return nil
}

func (l layout) addExtras(t *protocol.Ticket, row []string) (err error) {
	for _, columns := range l.extras {
		if columns[0] >= len(row) {
			break
		}
		cells := filled(row, columns)
		if len(cells) == 0 {
			continue
		}
		if t.Fields == nil {
			t.Fields = map[string]json.RawMessage{}
		}
		// A repeated column is a list in every row, so that a condition sees one type.
		if name := l.headers[columns[0]]; len(columns) > 1 {
			t.Fields[name], err = json.Marshal(cells)
		} else {
			t.Fields[name], err = json.Marshal(cells[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func filled(row []string, columns []int) (cells []string) {
	for _, i := range columns {
		if i < len(row) && row[i] != "" {
			cells = append(cells, row[i])
		}
	}
	return cells
}

func allEmpty(cells []string) bool { return cmp.Or(cells...) == "" }
