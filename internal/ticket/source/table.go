package source

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	// leftOut names the rows that were taken for totals or notes.
	leftOut []string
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
			next.describe(t.container, t.into)
			t.current, t.noteErr = next, nil
			return at.wrap(next.check(t.mapped))
		}
	}
	read, err := t.current.ticket(row)
	if err != nil {
		return at.wrap(err)
	}
	return t.addRow(at, row, read)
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
	t.leftOut = append(t.leftOut, fmt.Sprintf("%.60s (%s)", first, at))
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
	if t.current.dialect.review != nil {
		t.current.dialect.review(t.into)
	}
}
