package source

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// table reads a header and the rows below it. A later row may be a new header with other columns, because Jira limits
// the size of an export and people join several exports into one file.
type table struct {
	// container is the kind of file, such as "CSV".
	container string
	mapped    mapping
	into      *collector
	current   layout
	// dates holds the columns of each date, the best first. stored is nil unless the table is a workbook's.
	dates  map[planning.Role][]int
	stored *storedDates
	// ancestors holds the latest key at each depth of a tree query. It is nil if the table is no tree or names its parents.
	ancestors []string
	// leftOut names the rows that were taken for totals or notes, and stray the cells that stand beside the table.
	leftOut, stray []string
	// noteErr is the error to return if tickets follow a row that was taken for a note.
	noteErr error
}

func (t *table) read(at position, row []string) error {
	if len(row) > maxColumns {
		return at.wrap(fmt.Errorf("the row has more than the limit of %d columns; export fewer fields", maxColumns))
	}
	for i, cell := range row {
		row[i] = strings.TrimSpace(cell)
	}
	if allEmpty(row) {
		return nil
	}
	if !t.current.usable() || t.current.namesKeyColumn(row) {
		if next := newLayout(row, t.mapped); next.usable() {
			return at.wrap(t.start(next))
		}
	}
	if row = t.withoutStrayCells(at, row); allEmpty(row) {
		return nil
	}
	read, err := t.current.ticket(row)
	if err != nil {
		return at.wrap(err)
	}
	t.setStoredDays(at, row, &read)
	t.setTreeParent(row, &read)
	return t.addRow(at, row, read)
}

// start reads the rows that follow under a new header.
func (t *table) start(next layout) error {
	scheme := &t.into.scheme
	scheme.OnlyMapped, scheme.HandMade = false, next.dialect.name == ""
	scheme.Own, scheme.Unfinished = next.dialect.planning, next.dialect.unfinished
	t.current, t.dates, t.noteErr = next, map[planning.Role][]int{}, nil
	planned := scheme.Columns(next.extraHeaders())
	for _, c := range planned {
		if c.Role == planning.Created || c.Role == planning.Due {
			t.dates[c.Role] = append(t.dates[c.Role], slices.Index(next.headers, c.Name))
		}
	}
	t.ancestors = nil
	if levels := len(next.fields["title"]); levels > 1 && !slices.ContainsFunc(planned, func(c planning.Column) bool { return c.Role == planning.Parent }) {
		t.ancestors = make([]string, levels)
	}
	next.describe(t.container, planned, t.into)
	return next.check(t.mapped, t.into.names)
}

// setTreeParent gives a row of a tree query its parent, which is the last row whose title is one column to the left.
func (t *table) setTreeParent(row []string, read *protocol.Ticket) {
	depth := slices.IndexFunc(t.current.fields["title"], func(column int) bool { return column < len(row) && row[column] != "" })
	if t.ancestors == nil || depth < 0 {
		return
	}
	if depth > 0 {
		read.Parent = t.ancestors[depth-1]
	}
	clear(t.ancestors[depth:])
	t.ancestors[depth] = read.Key
}

// withoutStrayCells deals with cells to the right of the last header, such as the choices of a drop-down list. A
// sheet's are left out. In CSV they may be the rest of a cell whose quotes were lost, so the row stays whole.
func (t *table) withoutStrayCells(at position, row []string) []string {
	width := t.current.width
	if len(row) <= width || allEmpty(row[width:]) {
		return row
	}
	if at.sheet == "" && !allEmpty(row[:width]) {
		t.into.notice(`cells to the right of the last header were kept under fields, with names such as "Column 9"`)
		return row
	}
	// The width of a row is within Excel's limit, so each column has a name.
	column, _ := excelize.ColumnNumberToName(width + 1 + slices.IndexFunc(row[width:], func(cell string) bool { return cell != "" }))
	t.stray = append(t.stray, fmt.Sprint(column, at.number))
	return row[:width]
}

// setStoredDays takes a ticket's dates from the workbook itself, where the cells' text leaves any doubt.
func (t *table) setStoredDays(at position, row []string, read *protocol.Ticket) {
	for role, columns := range t.dates {
		i := slices.IndexFunc(columns, func(column int) bool { return column < len(row) && row[column] != "" })
		if t.stored == nil || i < 0 {
			continue
		}
		cell := row[columns[i]]
		if day := planning.Day(cell); day != "" && strings.Contains(cell, day[:len("2026")]) {
			continue
		}
		if day := t.stored.day(at.number, columns[i]); role == planning.Due {
			read.Due = day
		} else {
			read.Created = day
		}
	}
}

var (
	totalWord = regexp.MustCompile(`(?i)^(?:(?:grand |sub-?)?tota(?:ls?|le|ux|les|al)|sum(?:me|a)?|gesamt(?:ergebnis)?|razem|count)(?: (?:général|general|geral))?(?:[ :(]+[\d.,]*\)?)?$`)
	// trackerKey matches a tracker's key. A row with such a key is a ticket even if it has no title.
	trackerKey = regexp.MustCompile(`^(?:\pL[\pL\d_]*-|\S*#)?\d+$`)
)

// addRow adds a row's ticket, and leaves out totals and the notes below the last ticket. Any other row without a key is
// an error, because it may be a ticket whose key was deleted, or the rest of a cell whose quotes were lost.
func (t *table) addRow(at position, row []string, read protocol.Ticket) error {
	first := cmp.Or(row...)
	keyed := trackerKey.MatchString(read.Key)
	// A total may put its count in the key's column, and a ticket may be titled "Total".
	total := totalWord.MatchString(first) && (!keyed || strings.Trim(read.Key, "0123456789") == "" && read.Status == "" && read.Type == "")
	switch {
	case total:
	case keyed || read.Key != "" && read.Title != "":
		return cmp.Or(t.noteErr, at.wrap(t.into.add(at, read)))
	case !allEmpty(row[1:]) && read.Title+read.Description+read.Status != "":
		return at.wrap(t.current.incompleteRowError(read, first))
	case t.noteErr == nil:
		t.noteErr = at.wrap(t.current.incompleteRowError(read, first))
	}
	t.leftOut = append(t.leftOut, fmt.Sprintf("%s (%s)", excerpt(first), at))
	return nil
}

func (l layout) incompleteRowError(read protocol.Ticket, firstCell string) error {
	const advice = "; fill it in, or delete the row if it is a total or a note"
	if read.Key == "" {
		return fmt.Errorf("the row %.60q has no key in the column %q"+advice, firstCell, l.headers[l.fields["key"][0]])
	}
	return fmt.Errorf("the row %.60q has no title"+advice, read.Key)
}

// namesKeyColumn is a cheap first test for a header.
func (l layout) namesKeyColumn(row []string) bool {
	name := l.headers[l.fields["key"][0]]
	return slices.ContainsFunc(row, func(cell string) bool {
		return strings.EqualFold(strings.TrimPrefix(cell, "\ufeff"), name)
	})
}

func (t *table) end() {
	t.into.noticeAbout(t.leftOut, "rows with no key or no title were taken for totals or notes, and left out")
	t.into.noticeAbout(t.stray, "cells to the right of the last header were left out (give a column a header to read it)")
	if t.current.dialect.review != nil {
		t.current.dialect.review(t.into)
	}
}
