package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentfleet/internal/text/option"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// layout says what each column of a table holds. Columns are identified by position, because Jira writes a list as
// several columns with the same name.
type layout struct {
	dialect dialect
	headers []string
	// byHeader maps each folded header to its columns, and fields maps each ticket field to its columns.
	byHeader, fields map[string][]int
	// width counts the columns up to the last one that has a header.
	width int
	// extras groups the remaining columns by header, from left to right.
	extras [][]int
}

// newLayout reads a row as a header, in the dialect that fits the row best.
func newLayout(row []string, mapped mapping) layout {
	base := layout{headers: make([]string, len(row)), byHeader: map[string][]int{}}
	for i, cell := range row {
		// Exports that were joined end to end keep their byte-order marks.
		base.headers[i] = strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff"))
		if base.headers[i] == "" {
			base.headers[i] = fmt.Sprintf("Column %d", i+1)
		} else {
			base.width = i + 1
		}
		name := ticket.Fold(base.headers[i])
		base.byHeader[name] = append(base.byHeader[name], i)
	}
	var best layout
	for _, dialect := range dialects {
		if next := base.as(dialect, mapped); slices.Compare(next.fit(), best.fit()) >= 0 {
			best = next
		}
	}
	used := make([]bool, len(row))
	for _, columns := range best.fields {
		for _, i := range columns {
			used[i] = true
		}
	}
	for _, columns := range best.byHeader {
		if unused := slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return used[i] }); len(unused) > 0 {
			best.extras = append(best.extras, unused)
		}
	}
	slices.SortFunc(best.extras, slices.Compare)
	return best
}

func (l layout) as(dialect dialect, mapped mapping) layout {
	l.dialect, l.fields = dialect, map[string][]int{}
	for _, field := range textFields {
		var columns []int
		for _, name := range mapped[field] {
			columns = append(columns, l.byHeader[ticket.Fold(name)]...)
		}
		for _, name := range slices.Concat(dialect.headers[field], []string{field}) {
			if columns == nil && mapped[field] == nil {
				columns = l.byHeader[name]
			}
		}
		switch {
		case columns == nil && field == "title" && mapped[field] == nil && l.byHeader["title 1"] != nil:
			l.fields[field] = l.titleLevels()
		case columns == nil:
		case isList(field):
			l.fields[field] = columns
		default:
			l.fields[field] = columns[:1]
		}
	}
	return l
}

// titleLevels gives the title columns of an Azure DevOps tree query, which has one such column for each depth.
func (l layout) titleLevels() (columns []int) {
	for depth := 1; ; depth++ {
		level := l.byHeader[fmt.Sprintf("title %d", depth)]
		if level == nil {
			return columns
		}
		columns = append(columns, level[0])
	}
}

// fit scores how well the dialect matches the header. Scores are compared with slices.Compare, and the higher one wins.
func (l layout) fit() []int {
	rank := 0
	if l.usable() {
		rank = 1
		for _, signature := range l.dialect.signatures {
			if !slices.ContainsFunc(signature, func(name string) bool { return l.byHeader[name] == nil }) {
				rank = 2
			}
		}
	}
	if rank < 2 && l.dialect.needsSignature {
		return []int{-1}
	}
	return []int{rank, -len(l.missing()), len(l.fields)}
}

// missing lists the fields that every ticket needs and no column holds.
func (l layout) missing() []string {
	return slices.DeleteFunc([]string{"key", "title"}, func(field string) bool { return l.fields[field] != nil })
}

func (l layout) usable() bool { return l.fields["key"] != nil && l.fields["title"] != nil }

// check explains why a row cannot serve as the header.
func (l layout) check(mapped mapping, names option.Names) error {
	const headersShown = 15
	if err := mapped.check(l.headers, "there is no column", names); err != nil {
		return err
	}
	missing := l.missing()
	if len(missing) == 0 {
		return nil
	}
	columns := sanitize.List(ticket.Distinct(slices.Clone(l.headers)), headersShown)
	if len(missing) == 1 {
		return fmt.Errorf("no column holds the ticket's %s; name it with %s. The columns are: %s",
			missing[0], names.Set(option.Map, missing[0]+"=COLUMN"), columns)
	}
	return fmt.Errorf("no column holds the ticket's key or its title, so the headers may be in a language that is not known; "+
		"export in English, or name the columns with %s, and the other fields likewise. The columns are: %s",
		names.Set(option.Map, "key=COLUMN", "title=COLUMN"), columns)
}

// describe records the format and the columns. It warns of a missing column that would make lint flag every ticket.
func (l layout) describe(container string, planned []planning.Column, into *collector) {
	into.file.Format = strings.TrimSpace(l.dialect.name + " " + container)
	for _, field := range textFields {
		for _, i := range l.fields[field] {
			if column := (Column{Field: field, Header: l.headers[i]}); !slices.Contains(into.file.Columns, column) {
				into.file.Columns = append(into.file.Columns, column)
			}
		}
	}
	for _, c := range planned {
		if column := (Column{Field: c.Role.Field(), Header: c.Name}); column.Field != "" && !slices.Contains(into.file.Columns, column) {
			into.file.Columns = append(into.file.Columns, column)
		}
	}
	for _, field := range []string{"description", "assignee"} {
		if l.fields[field] == nil {
			into.notice(fmt.Sprintf("there is no %s column, so every ticket will seem to have none; export all fields, or use %s",
				field, into.names.Set(option.Map, field+"=COLUMN")))
		}
	}
}

func (l layout) extraHeaders() (headers []string) {
	for _, columns := range l.extras {
		headers = append(headers, l.headers[columns[0]])
	}
	return headers
}

// ticket reads a row whose cells are trimmed. The row may be shorter than the header.
func (l layout) ticket(row []string) (protocol.Ticket, error) {
	var t protocol.Ticket
	if len(row) > len(l.headers) && !allEmpty(row[len(l.headers):]) {
		return t, fmt.Errorf("the row has %d cells and the header %d; put quotes around text that holds the separator, or give every column a header",
			len(row), len(l.headers))
	}
	for field, columns := range l.fields {
		for _, cell := range l.cells(field, row, columns) {
			for _, text := range l.split(field, cell, len(columns)) {
				// A cell shares its memory with the whole row, which the ticket must not keep.
				setText(&t, field, strings.Clone(text))
			}
		}
	}
	l.addExtras(&t, row)
	if l.dialect.finish != nil {
		l.dialect.finish(&t)
	}
	return t, nil
}

// split gives the values in a cell. The columns argument is how many columns the field has.
func (l layout) split(field, cell string, columns int) []string {
	switch {
	case field == "labels":
		return l.dialect.labelSeparator.Split(cell, -1)
	case field == "sprints" && columns == 1 && l.dialect.joinsSprints:
		return splitSprints(cell)
	}
	return []string{cell}
}

// splitSprints splits the single cell in which spreadsheet add-ins list a ticket's sprints. A name may contain a
// comma, so commas separate only names that differ in nothing but their numbers.
func splitSprints(cell string) []string {
	stem := func(name string) string { return strings.Trim(name, " .0123456789") }
	names := strings.Split(cell, ",")
	if stem(names[0]) == "" || len(names) == 1 || slices.ContainsFunc(names, func(name string) bool { return stem(name) != stem(names[0]) }) {
		return strings.Split(cell, ";")
	}
	return names
}

func (l layout) addExtras(t *protocol.Ticket, row []string) {
	for _, columns := range l.extras {
		if columns[0] >= len(row) {
			break
		}
		// A repeated column is a list in every row, so that a condition sees one type.
		if name, cells := l.headers[columns[0]], l.cells("fields", row, columns); len(columns) > 1 {
			ticket.SetExtra(t, name, cells)
		} else {
			ticket.SetExtra(t, name, cmp.Or(cells...))
		}
	}
}

// cells gives the cleaned text of each of the columns that is not empty in the row.
func (l layout) cells(field string, row []string, columns []int) (cells []string) {
	for _, i := range columns {
		switch {
		case i >= len(row) || row[i] == "":
		case l.dialect.clean != nil:
			cells = append(cells, l.dialect.clean(field, row[i]))
		default:
			cells = append(cells, row[i])
		}
	}
	return cells
}

func allEmpty(cells []string) bool { return cmp.Or(cells...) == "" }
